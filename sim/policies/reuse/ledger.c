#include "sim/policies/reuse/ledger.h"

#include <math.h>

#include "sim/base/numbers.h"

/* Most bins pass with nothing happening. Such passages are sampled, and weighted up to match, so
 * that each one learned from stands for about this many expected returns. */
#define RETURNS_PER_SAMPLE 0.25F
#define MIN_SAMPLED_SHARE (1.0F / 64)
/* A return at the very start of a bin must not look infinitely fast. */
#define MIN_WAITED_SHARE (1.0F / 16)
/* The loop in empty_bin() is hot, and needs the registers to itself. */
#define OUT_OF_LINE __attribute__((noinline))

enum {
    NO_NEWS = AGE_BINS,
    FIRST_ROOM = 16,
    SIZES_AVERAGED = 1024
};

enum {
    LEFT_WHOLE,
    LEFT_MOST,
    LEFT_LITTLE
};

void ledger_init(Ledger *ledger, Arena *arena, double memory)
{
    *ledger = (Ledger){.arena = arena, .oldest = 1, .next = 1};
    for (int kind = 0; kind < STRETCH_KINDS; kind++) {
        hazard_init(&ledger->hazards[kind], memory);
    }
}

/* Hits are counted in blocks, but a stretch is one trial however long it is: take the middle way.
 */
static float weight_of(const Ledger *ledger, int32_t blocks)
{
    return sqrtf((float)blocks / ledger->mean_blocks);
}

static float stake_of(const Ledger *ledger, const Stretch *stretch, int32_t blocks)
{
    return weight_of(ledger, blocks) *
           hazard_scale(&ledger->hazards[stretch->kind], &stretch->traits);
}

OUT_OF_LINE static void learn_news(Ledger *ledger, Stretch *stretch, Ageing *ageing, int32_t bin)
{
    Hazard *hazard = &ledger->hazards[stretch->kind];
    Passage passage = {bin, 1, stretch->returned, weight_of(ledger, stretch->watched_blocks)};
    if (stretch->open_block == stretch->end_block) {
        const int64_t waited_ns = stretch->taken_ns - ageing->released_ns - age_bin_start_ns(bin);
        passage.waited = MAX((float)ns_to_s(waited_ns) / hazard->bin_s[bin], MIN_WAITED_SHARE);
    }
    hazard_learn(hazard, &stretch->traits, &passage);
    stretch->traits.levels[TRAIT_LEFT_BEHIND] = stretch->left_behind;
    stretch->returned = 0;
    ageing->news_bin = NO_NEWS;
    ageing->open = stretch->open_block < stretch->end_block;
    ageing->stake = stake_of(ledger, stretch, stretch->end_block - stretch->open_block);
}

OUT_OF_LINE static void learn_quiet(Ledger *ledger, const Stretch *stretch, Ageing *ageing,
                                    int32_t bin, float sampled_share)
{
    const int32_t blocks = ageing->news_bin == NO_NEWS ? stretch->end_block - stretch->open_block
                                                       : stretch->watched_blocks;
    const Passage passage = {bin, 1, 0, weight_of(ledger, blocks) / sampled_share};
    hazard_learn(&ledger->hazards[ageing->kind], &stretch->traits, &passage);
    ageing->stake = stake_of(ledger, stretch, blocks);
}

static float share_to_sample(const Ageing *ageing, const Factor *const ages[STRETCH_KINDS])
{
    const float expected = ageing->stake * ages[ageing->kind]->scale;
    return MIN(MIN_SAMPLED_SHARE + expected * (1 / RETURNS_PER_SAMPLE), 1);
}

/* Moves the bin's cursor past the stretches that have left it, up to `end` at most. */
static void empty_bin(Ledger *ledger, int32_t bin, int64_t end)
{
    const int64_t released_by_ns = ledger->now_ns - age_bin_start_ns(bin + 1);
    const int64_t last_slot = ledger->room - 1;
    const Factor *const ages[STRETCH_KINDS] = {&ledger->hazards[STRETCH_OWN].ages[bin],
                                               &ledger->hazards[STRETCH_SHARED].ages[bin]};
    Ageing *ageings = ledger->ageings;
    float sampled = ledger->sampled[bin];
    int64_t serial = MAX(ledger->cursors[bin], ledger->oldest);
    for (; serial < end && ageings[serial & last_slot].released_ns <= released_by_ns; serial++) {
        Ageing *ageing = &ageings[serial & last_slot];
        if (ageing->news_bin <= bin) {
            learn_news(ledger, &ledger->stretches[serial & last_slot], ageing, bin);
        } else if (ageing->open) {
            const float share = share_to_sample(ageing, ages);
            sampled += share;
            if (sampled >= 1) {
                sampled -= 1;
                learn_quiet(ledger, &ledger->stretches[serial & last_slot], ageing, bin, share);
            }
        }
    }
    ledger->sampled[bin] = sampled;
    ledger->cursors[bin] = serial;
}

/* A return is learned when its bin ends, like its absence, so that neither comes in sooner. */
OUT_OF_LINE void ledger_learn(Ledger *ledger)
{
    int64_t entered = ledger->next;
    for (int32_t bin = 0; bin < AGE_BINS - 1 && entered > ledger->oldest; bin++) {
        empty_bin(ledger, bin, entered);
        entered = ledger->cursors[bin];
    }
}

static void grow(Ledger *ledger)
{
    const int64_t room = MAX(2 * ledger->room, FIRST_ROOM);
    ledger->stretches = arena_resize(ledger->arena, ledger->stretches, room, sizeof(Stretch));
    ledger->ageings = arena_resize(ledger->arena, ledger->ageings, room, sizeof(Ageing));
    for (int64_t serial = ledger->oldest; serial < ledger->next; serial++) {
        ledger->stretches[serial & (room - 1)] = ledger->stretches[serial & (ledger->room - 1)];
        ledger->ageings[serial & (room - 1)] = ledger->ageings[serial & (ledger->room - 1)];
    }
    ledger->room = room;
}

void ledger_add(Ledger *ledger, const Stretch *stretch)
{
    if (ledger->next - ledger->oldest == ledger->room) {
        grow(ledger);
    }
    const int32_t blocks = stretch->end_block - stretch->first_block;
    ledger->mean_blocks +=
        ((float)blocks - ledger->mean_blocks) / (float)MIN(ledger->next, SIZES_AVERAGED);
    const int64_t slot = ledger->next++ & (ledger->room - 1);
    ledger->stretches[slot] = *stretch;
    ledger->stretches[slot].released_ns = ledger->now_ns;
    ledger->ageings[slot] =
        (Ageing){ledger->now_ns, stake_of(ledger, stretch, blocks), stretch->kind, NO_NEWS, true};
}

void ledger_take(Ledger *ledger, Stretch *stretch, int32_t end_block, bool returned)
{
    if (end_block <= stretch->open_block) {
        return;
    }
    Ageing *ageing = &ledger->ageings[stretch - ledger->stretches];
    const int32_t open_blocks = stretch->end_block - stretch->open_block;
    if (ageing->news_bin == NO_NEWS) {
        stretch->watched_blocks = open_blocks;
    }
    ageing->news_bin = (uint8_t)age_bin_of(ledger->now_ns - ageing->released_ns);
    if (returned) {
        const int32_t blocks = end_block - stretch->open_block;
        stretch->returned += (float)blocks / (float)stretch->watched_blocks;
        const uint8_t left = blocks < open_blocks - blocks ? LEFT_MOST : LEFT_LITTLE;
        stretch->left_behind = MAX(stretch->left_behind, left);
    }
    stretch->open_block = end_block;
    stretch->taken_ns = ledger->now_ns;
}
