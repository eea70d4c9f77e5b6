#include "sim/policies/reuse/history.h"

#include "sim/base/numbers.h"
#include "sim/kv/marks.h"
#include "sim/policies/reuse/ledger.h"
#include "sim/policies/reuse/shift.h"

/* The latest gap's share in the running mean. */
#define GAP_STEP (1.0F / 3)
#define USUAL_RETURN_SHARE 0.8F

enum {
    MAX_STRETCHES = 8, /* of one request */
    MAX_USES = 1 << 20,
    MAX_USE_LEVEL = 12,
    TENANTS = 16,
    DOUBTFUL_REVIEWS = 12, /* about two turnovers of the cache */
    OUTPUTS_AVERAGED = 64
};

struct History {
    Tree tree; /* a mark is the serial number of the stretch that used the node last */
    Ledger ledger;
    int64_t horizon_ns;
    ShiftDetector shift;
    int32_t
        doubtful_reviews; /* left until what was learned before a traffic shift is believed again */
    uint64_t tenants[TENANTS];
    int32_t tenant_count;
    /* How much of its output comes back with a prompt that does. A client may resend the answer,
     * or strip its reasoning, or drop it. */
    float output_share;
    int32_t outputs_seen;
};

History *history_create(Arena *arena, double memory)
{
    History *history = ARENA_NEW(arena, History);
    tree_init(&history->tree, arena);
    ledger_init(&history->ledger, arena, memory);
    history->output_share = 1;
    history->outputs_seen = 1;
    return history;
}

static void learn_output_share(History *history, const Stretch *stretch, int32_t end_block)
{
    const int32_t output_blocks = stretch->end_block - stretch->prompt_blocks;
    const bool mostly = end_block - stretch->first_block >= stretch->prompt_blocks - end_block;
    if (output_blocks > 0 && mostly && stretch->open_block == stretch->first_block) {
        const float share =
            (float)MAX(0, end_block - stretch->prompt_blocks) / (float)output_blocks;
        history->outputs_seen = MIN(history->outputs_seen + 1, OUTPUTS_AVERAGED);
        history->output_share += (share - history->output_share) / (float)history->outputs_seen;
    }
}

static void ask_for(History *history, int64_t serial, int32_t end_block, uint64_t user)
{
    Stretch *stretch = ledger_at(&history->ledger, serial);
    if (stretch != NULL && stretch->user != user) {
        learn_output_share(history, stretch, end_block);
        ledger_take(&history->ledger, stretch, end_block, true);
    }
}

bool history_ask(History *history, KvsimPrefix prompt, uint64_t user, int64_t now_ns)
{
    history->ledger.now_ns = now_ns;
    Walk walk = tree_walk_from(&history->tree.root, (Path *)prompt.path);
    int64_t serial = 0;
    int32_t known = 0;
    while (known < prompt.blocks && known == walk.node->end) {
        int32_t end = 0;
        walk.node = tree_next(&history->tree, &walk, prompt.blocks, &end);
        if (walk.node == NULL) {
            break;
        }
        if (walk.node->mark != serial) {
            ask_for(history, serial, known, user);
            serial = walk.node->mark;
        }
        known = end;
    }
    ask_for(history, serial, known, user);
    const bool believed = history->doubtful_reviews == 0;
    if (shift_detected(&history->shift, known >= prompt.blocks - known, now_ns)) {
        history->doubtful_reviews = DOUBTFUL_REVIEWS;
    }
    return believed && history->doubtful_reviews > 0;
}

/* A request's blocks, as they are cut into stretches. */
typedef struct {
    uint64_t user;
    Stretch stretches[MAX_STRETCHES];
    int32_t count;
    int32_t fresh_block;
    int32_t inherited_blocks; /* the longest earlier stretch within the last one */
} Cut;

/* Blocks stay together if one request used them last. New blocks join the stretch above if they
 * carry on from what its request had added, as the next turn of a conversation does. */
static bool continues(const Cut *cut, const Stretch *above, const Stretch *earlier, int32_t block)
{
    if (cut->count == 0 || cut->count == MAX_STRETCHES) {
        return cut->count > 0;
    }
    if (earlier != NULL) {
        return above != NULL && above->user == earlier->user;
    }
    return above == NULL || block > above->fresh_block || above->user == cut->user;
}

/* A stretch takes its past from the longest of those that it is made of. */
static void inherit(Cut *cut, const Stretch *earlier, int32_t end_block)
{
    const bool resumed = earlier->user == cut->user;
    cut->fresh_block = resumed ? MIN(earlier->fresh_block, end_block) : end_block;
    if (end_block - earlier->first_block <= cut->inherited_blocks) {
        return;
    }
    cut->inherited_blocks = end_block - earlier->first_block;
    Stretch *stretch = &cut->stretches[cut->count - 1];
    stretch->uses = earlier->uses;
    stretch->gap_bin = earlier->gap_bin;
    if (!resumed) {
        const float bin = (float)age_bin_of(earlier->taken_ns - earlier->released_ns);
        stretch->gap_bin =
            earlier->uses > 0 ? earlier->gap_bin + (bin - earlier->gap_bin) * GAP_STEP : bin;
        stretch->uses = MIN(earlier->uses + 1, MAX_USES);
    }
}

/* A stretch that has lost its last node has no need to keep it: a later one will. */
static void hand_over(Stretch *earlier, Node *node)
{
    if (earlier->end_node == node) {
        marks_let_go(node);
        earlier->end_node = NULL;
    }
}

/* Marks the nodes with the serial numbers that the stretches are about to get. */
static void cut_into_stretches(History *history, KvsimPrefix held, Cut *cut)
{
    Ledger *ledger = &history->ledger;
    Walk walk = tree_walk_from(&history->tree.root, (Path *)held.path);
    const Stretch *above = NULL;
    while (walk.node->end < held.blocks) {
        Node *node = marks_descend(&history->tree, &walk, held.blocks);
        Stretch *earlier = ledger_at(ledger, node->mark);
        if (!continues(cut, above, earlier, node->start)) {
            cut->stretches[cut->count++] =
                (Stretch){.user = cut->user, .first_block = node->start, .open_block = node->start};
            cut->inherited_blocks = 0;
        }
        if (earlier != NULL) {
            ledger_take(ledger, earlier, node->end, false);
            inherit(cut, earlier, node->end);
            hand_over(earlier, node);
        }
        cut->stretches[cut->count - 1].end_node = node;
        marks_set(&history->tree, node, ledger->next + cut->count - 1);
        above = earlier;
    }
}

/* The first few pairs of adapter and priority each get a level. */
static uint8_t tenant_level(History *history, const KvsimJob *job)
{
    const uint64_t tenant = hash_chain(job->adapter, (uint64_t)job->priority);
    int32_t index = 0;
    while (index < history->tenant_count && history->tenants[index] != tenant) {
        index++;
    }
    if (index == TENANTS) {
        return 0;
    }
    history->tenants[index] = tenant;
    history->tenant_count = MAX(history->tenant_count, index + 1);
    return (uint8_t)(index + 1);
}

static uint8_t half_doublings(int64_t count)
{
    return (uint8_t)doublings(count * count);
}

static Traits traits_of(History *history, const Stretch *stretch, const KvsimJob *job)
{
    Traits traits = {0};
    traits.levels[TRAIT_USES] = MIN(half_doublings(stretch->uses + 1), MAX_USE_LEVEL);
    if (stretch->uses > 0) {
        traits.paces[PACE_GAP] = (uint8_t)MAX(1, stretch->gap_bin + 0.5F);
    }
    if (stretch->kind == STRETCH_SHARED) {
        return traits;
    }
    const int32_t added = MAX(0, stretch->prompt_blocks - stretch->fresh_block);
    traits.levels[stretch->uses > 0 ? TRAIT_ADDED_SIZE : TRAIT_OPENING_SIZE] =
        (uint8_t)(1 + doublings(added));
    traits.levels[TRAIT_REUSED_SHARE] =
        (uint8_t)(1 + doublings(stretch->fresh_block / (added + 1)));
    if (job != NULL) {
        traits.levels[TRAIT_OUTPUT] = (uint8_t)doublings(job->generated_tokens);
        traits.levels[TRAIT_TENANT] = tenant_level(history, job);
        traits.paces[PACE_OUTPUT] = half_doublings(job->generated_tokens);
    }
    return traits;
}

int64_t history_release(History *history, KvsimPrefix held, uint64_t user, const KvsimJob *job,
                        int64_t now_ns)
{
    history->ledger.now_ns = now_ns;
    Cut cut; /* not zeroed, for speed */
    cut.user = user;
    cut.count = cut.fresh_block = cut.inherited_blocks = 0;
    cut_into_stretches(history, held, &cut);
    for (int32_t i = 0; i < cut.count; i++) {
        Stretch *stretch = &cut.stretches[i];
        stretch->end_block = stretch->end_node->end;
        stretch->fresh_block = cut.fresh_block;
        stretch->prompt_blocks = job != NULL ? job->prompt.blocks : held.blocks;
        stretch->kind = i == cut.count - 1 ? STRETCH_OWN : STRETCH_SHARED;
        stretch->traits = traits_of(history, stretch, job);
        marks_keep(stretch->end_node);
        ledger_add(&history->ledger, stretch);
    }
    return history->ledger.next - 1;
}

/* Twice the age by which most returns have come leaves room to see them come later. */
static void forget_oldest(History *history, int64_t min_stretches, int64_t max_stretches)
{
    Ledger *ledger = &history->ledger;
    if (ledger->next - ledger->oldest <= min_stretches) {
        return;
    }
    const int64_t useful_ns =
        2 * hazard_age_by_ns(&ledger->hazards[STRETCH_OWN], USUAL_RETURN_SHARE);
    for (; ledger->next - ledger->oldest > min_stretches; ledger->oldest++) {
        const Stretch *oldest = ledger_at(ledger, ledger->oldest);
        if (ledger->next - ledger->oldest <= max_stretches &&
            ledger->now_ns - oldest->released_ns <= useful_ns) {
            break;
        }
        if (oldest->end_node != NULL) {
            marks_let_go(oldest->end_node);
            tree_prune(&history->tree, oldest->end_node);
        }
    }
}

void history_review(History *history, int64_t min_stretches, int64_t max_stretches,
                    int64_t horizon_ns)
{
    Ledger *ledger = &history->ledger;
    ledger_learn(ledger);
    forget_oldest(history, min_stretches, max_stretches);
    history->horizon_ns = horizon_ns;
    history->doubtful_reviews -= history->doubtful_reviews > 0;
    for (int kind = 0; kind < STRETCH_KINDS; kind++) {
        hazard_review(&ledger->hazards[kind], horizon_ns);
    }
}

Worth history_worth(const History *history, int64_t ticket, int32_t end_block)
{
    const Ledger *ledger = &history->ledger;
    const Stretch *stretch = ledger_at(ledger, ticket);
    while (stretch != NULL && stretch->first_block >= end_block) {
        stretch = ledger_at(ledger, --ticket);
    }
    if (stretch == NULL || end_block <= stretch->open_block || history->doubtful_reviews > 0) {
        return (Worth){0};
    }
    Traits traits = stretch->traits;
    traits.levels[TRAIT_LEFT_BEHIND] = stretch->left_behind;
    const int64_t age_ns = ledger->now_ns - stretch->released_ns;
    const float hits_per_s =
        hazard_worth(&ledger->hazards[stretch->kind], &traits, age_ns + history->horizon_ns / 2);
    if (end_block > stretch->prompt_blocks) {
        return (Worth){hits_per_s * history->output_share,
                       MAX(stretch->first_block, stretch->prompt_blocks)};
    }
    return (Worth){hits_per_s, stretch->first_block};
}

double history_return_share(const History *history)
{
    return history->doubtful_reviews > 0 ? 0 : history->shift.return_share;
}

bool history_older_idle(const History *history, IdlePrefix *idle)
{
    const Ledger *ledger = &history->ledger;
    for (int64_t serial = (idle->serial > 0 ? idle->serial : ledger->next) - 1;
         serial >= ledger->oldest; serial--) {
        const Stretch *stretch = ledger_at(ledger, serial);
        if (stretch->open_block < stretch->end_block && stretch->left_behind == 0) {
            *idle = (IdlePrefix){serial, stretch->released_ns,
                                 stretch->end_block - stretch->open_block, stretch->end_block};
            return true;
        }
    }
    return false;
}

double history_return_rate(const History *history, const IdlePrefix *idle, int64_t now_ns)
{
    return hazard_rate_by_age(&history->ledger.hazards[STRETCH_OWN], now_ns - idle->released_ns);
}

double history_max_return_rate(const History *history)
{
    return history->ledger.hazards[STRETCH_OWN].highest_rate;
}

double history_return_chance(const History *history, const IdlePrefix *idle, int64_t now_ns,
                             int64_t horizon_ns)
{
    const Stretch *stretch = ledger_at(&history->ledger, idle->serial);
    const int64_t age_ns = now_ns - idle->released_ns;
    return hazard_chance(&history->ledger.hazards[stretch->kind], &stretch->traits, age_ns,
                         age_ns + horizon_ns);
}
