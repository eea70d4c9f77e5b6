#include "analysis/studies/tiers/candidates.h"

#include <math.h>
#include <string.h>

#include "sim/base/text.h"

enum {
    MAX_RUNGS = 7,
    SIZES_PER_DOUBLING = 8
};

static const double USUAL_DRAM_BYTES_PER_GPU = 256 * BYTES_PER_GIB;
static const double LARGEST_TIER_BYTES = 1e16;

static const StackFamily FAMILIES[] = {
    {"dram", "dram", false},       {"nvme", "nvme", false},           {"dram+nvme", "nvme", true},
    {"nvme-of", "nvme-of", false}, {"dram+nvme-of", "nvme-of", true},
};

const StackFamily *stack_family_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        if (strcmp(FAMILIES[i].name, name) == 0) {
            return &FAMILIES[i];
        }
    }
    return NULL;
}

static bool is_dram(const StackFamily *family)
{
    return strcmp(family->kind, "dram") == 0;
}

static bool is_shared(const StackFamily *family)
{
    return strcmp(family->kind, "nvme-of") == 0;
}

static double power_of_two_above(double bytes)
{
    return exp2(floor(log2(MAX(1, bytes))) + 1);
}

static double rounded_up(double bytes)
{
    const double step = MAX(1, power_of_two_above(bytes) / 2 / SIZES_PER_DOUBLING);
    return ceil(bytes / step) * step;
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

static const char *tier_text(const TierCandidates *candidates, const char *kind,
                             double usable_bytes)
{
    Arena *arena = candidates->context->arena;
    const Plan *plan = candidates->context->plan;
    const char *settings = settings_for(plan->scenario, kind);
    double copies =
        strcmp(kind, "dram") == 0 ? 1 : 1 + ceil(scenario_number(plan->scenario, "redundancy"));
    TierSpec own;
    if (strstr(settings, ":replication=") != NULL &&
        tier_parse(arena, text_format(arena, "%s:0%s", kind, settings), &plan->hardware, &own,
                   &(KvsimError){0})) {
        copies = own.tier.replication;
    } else if (copies > 1) {
        settings = text_format(arena, "%s:replication=%.0f", settings, copies);
    }
    return text_format(arena, "%s:%s%s", kind, size_text(arena, usable_bytes * copies), settings);
}

static double pool_bytes(const TierCandidates *candidates)
{
    const KvsimEngine *engine = &candidates->context->plan->config.engine;
    return (double)engine->kv_blocks * (double)engine->block_bytes;
}

static double min_useful_bytes(const TierCandidates *candidates)
{
    return MIN(power_of_two_above(pool_bytes(candidates)), LARGEST_TIER_BYTES);
}

static double front_dram_bytes(const TierCandidates *candidates)
{
    return MIN(2 * min_useful_bytes(candidates), candidates->max_dram_bytes);
}

double candidates_bytes_above(const TierCandidates *candidates, const StackFamily *family)
{
    return family->behind_dram ? front_dram_bytes(candidates) : pool_bytes(candidates);
}

static TierStack *add_stack(TierCandidates *candidates, const char *family)
{
    TierStack *stack = ARENA_NEW(candidates->context->arena, TierStack);
    stack->family = family;
    VECTOR_PUSH(candidates->context->arena, &candidates->stacks, stack);
    return stack;
}

TierStack *candidates_add(TierCandidates *candidates, const StackFamily *family,
                          double usable_bytes)
{
    usable_bytes = MIN(rounded_up(usable_bytes),
                       is_dram(family) ? candidates->max_dram_bytes : LARGEST_TIER_BYTES);
    for (size_t i = 0; i < candidates->stacks.count; i++) {
        TierStack *stack = candidates->stacks.items[i];
        if (stack_is_of(stack, family->name) && stack->usable_bytes == usable_bytes) {
            return stack;
        }
    }
    TierStack *stack = add_stack(candidates, family->name);
    stack->usable_bytes = usable_bytes;
    if (family->behind_dram) {
        stack->tiers[stack->tier_count++] =
            tier_text(candidates, "dram", front_dram_bytes(candidates));
    }
    stack->tiers[stack->tier_count++] = tier_text(candidates, family->kind, usable_bytes);
    return stack;
}

TierCandidates candidates_create(const TiersContext *context)
{
    const Plan *plan = context->plan;
    TierCandidates candidates = {.context = context,
                                 .max_dram_bytes = scenario_number_or(
                                     plan->scenario, "max-dram",
                                     USUAL_DRAM_BYTES_PER_GPU * plan->hardware.gpus_per_replica)};
    add_stack(&candidates, "none");
    return candidates;
}

static void add_ladder(TierCandidates *candidates, const StackFamily *family, double enough_bytes)
{
    const double least =
        family->behind_dram ? 2 * front_dram_bytes(candidates) : min_useful_bytes(candidates);
    const double enough = MAX(least, power_of_two_above(enough_bytes));
    const double most = is_dram(family) ? MIN(enough, candidates->max_dram_bytes) : enough;
    const int doublings = (int)ceil(log2(most / least));
    const int stride = MAX(1, (int)ceil_div(doublings, MAX_RUNGS - 1));
    VECTOR_PUSH(candidates->context->arena, &candidates->families, family);
    for (int rung = 0; rung < doublings; rung += stride) {
        candidates_add(candidates, family, ldexp(least, rung));
    }
    candidates_add(candidates, family, most);
}

void candidates_add_ladders(TierCandidates *candidates, double distinct_bytes, double all_bytes)
{
    const Plan *plan = candidates->context->plan;
    const int32_t replicas = plan->config.fleet.replicas;
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        const StackFamily *family = &FAMILIES[i];
        const bool lacks_dram =
            (is_dram(family) || family->behind_dram) && candidates->max_dram_bytes < 1;
        if (!lacks_dram && (!is_shared(family) || replicas > 1)) {
            add_ladder(candidates, family,
                       is_shared(family) ? distinct_bytes
                                         : MIN(distinct_bytes, all_bytes / replicas));
        }
    }
    size_t count = 0;
    const OptionValue *items = scenario_items(plan->scenario, "tier", &count);
    TierStack *given = count > 0 ? add_stack(candidates, "given") : NULL;
    for (size_t i = 0; i < count; i++) {
        given->tiers[given->tier_count++] = items[i].text;
    }
}
