#include "analysis/studies/tiers/candidates.h"

#include <math.h>
#include <string.h>

#include "sim/base/text.h"

enum {
    MAX_RUNGS = 7,
    STEPS_BETWEEN_RUNGS = 4,
    SIZES_PER_DOUBLING = 8
};

/* Where the GPUs keep no prefixes, a ladder starts at this share of their pool. */
static const double UNCACHED_POOL_SHARE = 1.0 / 16;
static const double LARGEST_TIER_BYTES = 1e16;

static const StackFamily FAMILIES[] = {
    {.name = "dram", .kind = "dram"},
    {.name = "nvme", .kind = "nvme"},
    {.name = "dram+nvme", .kind = "nvme", .behind_dram = true},
    {.name = "nvme-of", .kind = "nvme-of"},
    {.name = "dram+nvme-of", .kind = "nvme-of", .behind_dram = true},
};

bool family_is_dram(const StackFamily *family)
{
    return strcmp(family->name, "dram") == 0;
}

bool family_is_shared(const StackFamily *family)
{
    return family->kind != NULL && strcmp(family->kind, "nvme-of") == 0;
}

static double power_of_two_above(double bytes)
{
    return exp2(floor(log2(MAX(1, bytes))) + 1);
}

static double size_step(double bytes)
{
    return MAX(1, power_of_two_above(bytes) / 2 / SIZES_PER_DOUBLING);
}

static const char *size_text(Arena *arena, double bytes)
{
    static const char *const units[] = {"", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && bytes >= 1024 && fmod(bytes, 256) == 0) {
        bytes /= 1024;
        unit++;
    }
    return text_format(arena, "%.15g%s", bytes, units[unit]);
}

/* What follows the size in the user's tier of that kind: ":price=2", or nothing. */
static const char *settings_for(const Scenario *scenario, const char *kind)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "tier", &count);
    const size_t length = strlen(kind);
    for (size_t i = 0; i < count; i++) {
        const char *text = items[i].text;
        if (strncmp(text, kind, length) == 0 && text[length] == ':') {
            return text + length + 1 + strcspn(text + length + 1, ":");
        }
    }
    return "";
}

static const char *tier_text(const TiersContext *context, const char *kind, double usable_bytes)
{
    Arena *arena = context->arena;
    const char *settings = settings_for(context->group.scenario, kind);
    double copies = strcmp(kind, "dram") == 0 ? 1 : 1 + ceil(context->options.redundancy);
    TierSpec own;
    if (strstr(settings, ":replication=") != NULL &&
        tier_parse(arena, text_format(arena, "%s:0%s", kind, settings), context->group.hardware,
                   &own, &(KvsimError){0})) {
        copies = own.tier.replication;
    } else if (copies > 1) {
        settings = text_format(arena, "%s:replication=%.0f", settings, copies);
    }
    return text_format(arena, "%s:%s%s", kind, size_text(arena, usable_bytes * copies), settings);
}

static double pool_bytes(const TiersContext *context)
{
    const KvsimEngine *engine = &context->group.config->engine;
    const double share = engine->enable_prefix_caching ? 1 : UNCACHED_POOL_SHARE;
    return share * (double)engine->kv_blocks * (double)engine->block_bytes;
}

static double min_useful_bytes(const TiersContext *context)
{
    return MIN(power_of_two_above(pool_bytes(context)), LARGEST_TIER_BYTES);
}

/* The size of the level above the family's lowest tier. Written through, a tier that is no larger
 * holds the same blocks. */
static double family_bytes_above(const TiersContext *context, const StackFamily *family)
{
    return family->behind_dram ? MIN(2 * min_useful_bytes(context), context->options.max_dram_bytes)
                               : pool_bytes(context);
}

static LadderStep *step_of(const TiersContext *context, StackFamily *family, double usable_bytes)
{
    size_t index = 0;
    while (index < family->steps.count &&
           family->steps.items[index].stack->usable_bytes < usable_bytes) {
        index++;
    }
    if (index == family->steps.count ||
        family->steps.items[index].stack->usable_bytes > usable_bytes) {
        VECTOR_PUSH(context->arena, &family->steps, (LadderStep){0});
        LadderStep *step = &family->steps.items[index];
        memmove(step + 1, step, (family->steps.count - 1 - index) * sizeof *step);
        *step = (LadderStep){.stack = ARENA_NEW(context->arena, TierStack)};
        step->stack->usable_bytes = usable_bytes;
    }
    return &family->steps.items[index];
}

static double size_on_offer(const TiersContext *context, const StackFamily *family, double bytes)
{
    return MIN(ceil(bytes / size_step(bytes)) * size_step(bytes),
               family_is_dram(family) ? context->options.max_dram_bytes : LARGEST_TIER_BYTES);
}

bool family_add(const TiersContext *context, StackFamily *family, double usable_bytes,
                TierStack **stack, KvsimError *error)
{
    *stack = step_of(context, family, size_on_offer(context, family, usable_bytes))->stack;
    if ((*stack)->tier_count > 0) {
        return true;
    }
    const char *front = tier_text(context, "dram", family_bytes_above(context, family));
    return (!family->behind_dram || stack_add_tier(context, *stack, front, error)) &&
           stack_add_tier(context, *stack, tier_text(context, family->kind, (*stack)->usable_bytes),
                          error);
}

bool family_add_within(const TiersContext *context, StackFamily *family, double usable_bytes,
                       TierStack **stack, KvsimError *error)
{
    const double step = size_step(usable_bytes);
    return family_add(context, family, floor(usable_bytes / step) * step, stack, error);
}

/* Adds the rung, and the sizes between it and the one below. */
static bool add_rung(const TiersContext *context, StackFamily *family, double bytes,
                     KvsimError *error)
{
    const size_t count = family->steps.count;
    const double below = count > 0 ? family->steps.items[count - 1].stack->usable_bytes
                                   : family_bytes_above(context, family);
    const double rung = size_on_offer(context, family, bytes);
    step_of(context, family, rung)->is_rung = true;
    TierStack *stack = NULL;
    bool added = family_add(context, family, rung, &stack, error);
    for (int step = 1; added && below < rung && step < STEPS_BETWEEN_RUNGS; step++) {
        added = family_add(context, family,
                           below * pow(rung / below, (double)step / STEPS_BETWEEN_RUNGS), &stack,
                           error);
    }
    return added;
}

static bool add_ladder(const TiersContext *context, StackFamily *family, double enough_bytes,
                       KvsimError *error)
{
    const double first =
        family->behind_dram ? 2 * family_bytes_above(context, family) : min_useful_bytes(context);
    const double enough = MAX(first, power_of_two_above(enough_bytes));
    const double last =
        family_is_dram(family) ? MIN(enough, context->options.max_dram_bytes) : enough;
    const int doublings = (int)ceil(log2(last / first));
    const int stride = MAX(1, (int)ceil_div(doublings, MAX_RUNGS - 1));
    for (int rung = 0; rung < doublings; rung += stride) {
        if (!add_rung(context, family, ldexp(first, rung), error)) {
            return false;
        }
    }
    return add_rung(context, family, last, error);
}

static bool add_given(const TiersContext *context, TierCandidates *candidates, KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(context->group.scenario, "tier", &count);
    if (count == 0) {
        return true;
    }
    StackFamily family = {.name = "given"};
    LadderStep *step = step_of(context, &family, 0);
    step->is_rung = true;
    VECTOR_PUSH(context->arena, &candidates->families, family);
    bool added = true;
    for (size_t i = 0; added && i < count; i++) {
        added = stack_add_tier(context, step->stack, items[i].text, error);
    }
    step->stack->usable_bytes = (double)step->stack->specs[count - 1].tier.capacity_bytes;
    return added;
}

bool candidates_list(const TiersContext *context, double distinct_bytes, double all_bytes,
                     TierCandidates *candidates, KvsimError *error)
{
    *candidates =
        (TierCandidates){.context = context, .alone = ARENA_NEW(context->arena, TierStack)};
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        StackFamily family = FAMILIES[i];
        const bool is_shared = family_is_shared(&family);
        const bool lacks_dram =
            (family_is_dram(&family) || family.behind_dram) && context->options.max_dram_bytes < 1;
        if (lacks_dram || (is_shared && context->pools == 1)) {
            continue;
        }
        if (!add_ladder(context, &family,
                        is_shared ? distinct_bytes
                                  : MIN(distinct_bytes, all_bytes / context->pools),
                        error)) {
            return false;
        }
        VECTOR_PUSH(context->arena, &candidates->families, family);
    }
    return add_given(context, candidates, error);
}
