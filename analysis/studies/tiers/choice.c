#include "analysis/studies/tiers/choice.h"

#include <float.h>
#include <math.h>

static const double USUAL_SHARE_OF_BEST = 0.9;
/* About how much of the study is done after the ladders, and after the sizes between their rungs.
 */
static const double LADDERS_DONE = 0.65, NARROWING_DONE = 0.95;

enum {
    STEPS_BETWEEN_RUNGS = 4
};

bool choice_is_met_by(const TierChoice *choice, const TierStack *stack)
{
    return stack->service.misses == 0 && stack_hit_rate(stack) >= choice->target_hit_rate;
}

double choice_break_even_price(const TierChoice *choice)
{
    return choice->spared_gpus > 0
               ? choice->examined->cost_per_month / HOURS_PER_MONTH / choice->spared_gpus
               : INFINITY;
}

static bool comes_nearer(const TierStack *stack, const TierStack *other)
{
    if ((stack->service.misses == 0) != (other->service.misses == 0)) {
        return stack->service.misses == 0;
    }
    return stack_hit_rate(stack) != stack_hit_rate(other)
               ? stack_hit_rate(stack) > stack_hit_rate(other)
               : stack->cost_per_month < other->cost_per_month;
}

/* Of the stacks from `first` on, the one with the most hits among those that give good service. */
static const TierStack *nearest(const TierCandidates *candidates, size_t first)
{
    const TierStack *best = candidates->stacks.items[first];
    for (size_t i = first + 1; i < candidates->stacks.count; i++) {
        best = comes_nearer(candidates->stacks.items[i], best) ? candidates->stacks.items[i] : best;
    }
    return best;
}

/* Of one family, or with NULL of all that have tiers. */
static const TierStack *cheapest(const TierCandidates *candidates, const TierChoice *choice,
                                 const StackFamily *family)
{
    const TierStack *best = NULL;
    for (size_t i = 1; i < candidates->stacks.count; i++) {
        const TierStack *stack = candidates->stacks.items[i];
        if ((family == NULL || stack_is_of(stack, family->name)) && stack->run != NULL &&
            choice_is_met_by(choice, stack) &&
            (best == NULL || stack->cost_per_month < best->cost_per_month)) {
            best = stack;
        }
    }
    return best;
}

static void add_sizes_below(TierCandidates *candidates, const StackFamily *family,
                            const TierStack *enough)
{
    double too_small = candidates_bytes_above(candidates, family);
    for (size_t i = 0; i < candidates->stacks.count; i++) {
        const TierStack *stack = candidates->stacks.items[i];
        if (stack_is_of(stack, family->name) && stack->usable_bytes < enough->usable_bytes) {
            too_small = MAX(too_small, stack->usable_bytes);
        }
    }
    for (int step = 1; too_small < enough->usable_bytes && step < STEPS_BETWEEN_RUNGS; step++) {
        candidates_add(
            candidates, family,
            too_small * pow(enough->usable_bytes / too_small, (double)step / STEPS_BETWEEN_RUNGS));
    }
}

static bool narrow_down(TierCandidates *candidates, const TierChoice *choice, Progress progress,
                        KvsimError *error)
{
    for (size_t i = 0; i < candidates->families.count; i++) {
        const TierStack *enough = cheapest(candidates, choice, candidates->families.items[i]);
        if (enough != NULL && !choice_is_met_by(choice, choice->alone)) {
            add_sizes_below(candidates, candidates->families.items[i], enough);
        }
    }
    return stacks_replay(candidates->context, &candidates->stacks, progress, error);
}

/* What is recommended has itself been replayed. */
static bool add_headroom(TierCandidates *candidates, TierChoice *choice, KvsimError *error)
{
    const StackFamily *family = stack_family_find(choice->examined->family);
    if (family == NULL || !choice_is_met_by(choice, choice->examined)) {
        return true;
    }
    const double headroom = scenario_number(candidates->context->plan->scenario, "headroom");
    const TierStack *roomy =
        candidates_add(candidates, family, choice->examined->usable_bytes * headroom);
    if (!stacks_replay(candidates->context, &candidates->stacks, (Progress){0}, error)) {
        return false;
    }
    choice->has_headroom = roomy != choice->examined && choice_is_met_by(choice, roomy);
    choice->examined = choice->has_headroom ? roomy : choice->examined;
    return true;
}

static bool try_rebuild(const TiersContext *context, TierChoice *choice, KvsimError *error)
{
    TierStack *rebuilding = ARENA_NEW(context->arena, TierStack);
    *rebuilding = *choice->examined;
    rebuilding->rebuilds = true;
    rebuilding->run = NULL;
    choice->rebuilding = rebuilding;
    return stacks_replay(context, &(TierStacks){&rebuilding, 1, 1}, (Progress){0}, error);
}

static const TierStack *telling_dram(const TierCandidates *candidates)
{
    const double alone = stack_hit_rate(candidates->stacks.items[0]);
    double most_gain = -1;
    for (size_t i = 0; i < candidates->stacks.count; i++) {
        if (stack_is_of(candidates->stacks.items[i], "dram")) {
            most_gain = MAX(most_gain, stack_hit_rate(candidates->stacks.items[i]) - alone);
        }
    }
    const TierStack *least = NULL;
    for (size_t i = 0; i < candidates->stacks.count; i++) {
        const TierStack *stack = candidates->stacks.items[i];
        if (stack_is_of(stack, "dram") &&
            stack_hit_rate(stack) - alone >= MIN(most_gain, USUAL_SHARE_OF_BEST * most_gain) &&
            (least == NULL || stack->usable_bytes < least->usable_bytes)) {
            least = stack;
        }
    }
    return least;
}

static ChoiceKind kind_of(const Scenario *scenario, const TierChoice *choice)
{
    if (choice_is_met_by(choice, choice->alone)) {
        return CHOICE_NONE_NEEDED;
    }
    if (!choice_is_met_by(choice, choice->examined)) {
        return CHOICE_OUT_OF_REACH;
    }
    const double price = scenario_number_or(scenario, "gpu-price", DBL_MAX);
    const bool is_free_to_choose =
        choice->alone->service.misses == 0 && !scenario_has(scenario, "target-hit-rate");
    return is_free_to_choose && price < choice_break_even_price(choice) ? CHOICE_RECOMPUTE
                                                                        : CHOICE_TIER;
}

bool choice_make(TierCandidates *candidates, Progress progress, TierChoice *choice,
                 KvsimError *error)
{
    const Plan *plan = candidates->context->plan;
    ProgressPart ladders = {&progress, 0, LADDERS_DONE};
    ProgressPart between = {&progress, LADDERS_DONE, NARROWING_DONE};
    if (!stacks_replay(candidates->context, &candidates->stacks, progress_of_part(&ladders),
                       error)) {
        return false;
    }
    *choice = (TierChoice){.alone = candidates->stacks.items[0],
                           .target_hit_rate = scenario_number_or(
                               plan->scenario, "target-hit-rate",
                               USUAL_SHARE_OF_BEST * stack_hit_rate(nearest(candidates, 0)))};
    if (!narrow_down(candidates, choice, progress_of_part(&between), error)) {
        return false;
    }
    const TierStack *enough = cheapest(candidates, choice, NULL);
    choice->examined = enough != NULL ? enough : nearest(candidates, 1);
    if (!add_headroom(candidates, choice, error) ||
        !try_rebuild(candidates->context, choice, error)) {
        return false;
    }
    choice->dram = telling_dram(candidates);
    choice->spared_gpus =
        share_of(choice->examined->readings.spared_s - choice->alone->readings.spared_s,
                 json_number_at(choice->examined->run, "duration_s", 0)) *
        plan->hardware.gpus_per_replica;
    choice->kind = kind_of(plan->scenario, choice);
    return true;
}
