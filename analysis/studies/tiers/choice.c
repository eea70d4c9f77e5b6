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

bool choice_is_met_by(const Choice *choice, const Stack *stack)
{
    return stack->service.misses == 0 && stack_hit_rate(stack) >= choice->target_hit_rate;
}

double choice_break_even_price(const Choice *choice)
{
    return choice->spared_gpus > 0
               ? choice->examined->cost_per_month / HOURS_PER_MONTH / choice->spared_gpus
               : INFINITY;
}

static bool comes_nearer(const Stack *stack, const Stack *other)
{
    if ((stack->service.misses == 0) != (other->service.misses == 0)) {
        return stack->service.misses == 0;
    }
    return stack_hit_rate(stack) != stack_hit_rate(other)
               ? stack_hit_rate(stack) > stack_hit_rate(other)
               : stack->cost_per_month < other->cost_per_month;
}

/* Of the stacks from `first` on, the one with the most hits among those that give good service. */
static const Stack *nearest(const Shelf *shelf, size_t first)
{
    const Stack *best = shelf->stacks.items[first];
    for (size_t i = first + 1; i < shelf->stacks.count; i++) {
        best = comes_nearer(shelf->stacks.items[i], best) ? shelf->stacks.items[i] : best;
    }
    return best;
}

/* Of one family, or with NULL of all that have tiers. */
static const Stack *cheapest(const Shelf *shelf, const Choice *choice, const Family *family)
{
    const Stack *best = NULL;
    for (size_t i = 1; i < shelf->stacks.count; i++) {
        const Stack *stack = shelf->stacks.items[i];
        if ((family == NULL || stack_is_of(stack, family->name)) && stack->run != NULL &&
            choice_is_met_by(choice, stack) &&
            (best == NULL || stack->cost_per_month < best->cost_per_month)) {
            best = stack;
        }
    }
    return best;
}

static void add_sizes_below(Shelf *shelf, const Family *family, const Stack *enough)
{
    double too_small = shelf_bytes_above(shelf, family);
    for (size_t i = 0; i < shelf->stacks.count; i++) {
        const Stack *stack = shelf->stacks.items[i];
        if (stack_is_of(stack, family->name) && stack->usable_bytes < enough->usable_bytes) {
            too_small = MAX(too_small, stack->usable_bytes);
        }
    }
    for (int step = 1; too_small < enough->usable_bytes && step < STEPS_BETWEEN_RUNGS; step++) {
        shelf_take(shelf, family,
                   too_small *
                       pow(enough->usable_bytes / too_small, (double)step / STEPS_BETWEEN_RUNGS));
    }
}

static bool narrow_down(Shelf *shelf, const Choice *choice, Progress progress, KvsimError *error)
{
    for (size_t i = 0; i < shelf->families.count; i++) {
        const Stack *enough = cheapest(shelf, choice, shelf->families.items[i]);
        if (enough != NULL && !choice_is_met_by(choice, choice->alone)) {
            add_sizes_below(shelf, shelf->families.items[i], enough);
        }
    }
    return stacks_replay(shelf->bench, &shelf->stacks, progress, error);
}

/* What is recommended has itself been replayed. */
static bool add_headroom(Shelf *shelf, Choice *choice, KvsimError *error)
{
    const Family *family = shelf_family(choice->examined->family);
    if (family == NULL || !choice_is_met_by(choice, choice->examined)) {
        return true;
    }
    const double headroom = scenario_number(shelf->bench->plan->scenario, "headroom");
    const Stack *roomy = shelf_take(shelf, family, choice->examined->usable_bytes * headroom);
    if (!stacks_replay(shelf->bench, &shelf->stacks, (Progress){0}, error)) {
        return false;
    }
    choice->has_headroom = roomy != choice->examined && choice_is_met_by(choice, roomy);
    choice->examined = choice->has_headroom ? roomy : choice->examined;
    return true;
}

static bool try_rebuild(const Bench *bench, Choice *choice, KvsimError *error)
{
    Stack *rebuilding = ARENA_NEW(bench->arena, Stack);
    *rebuilding = *choice->examined;
    rebuilding->rebuilds = true;
    rebuilding->run = NULL;
    choice->rebuilding = rebuilding;
    return stacks_replay(bench, &(Stacks){&rebuilding, 1, 1}, (Progress){0}, error);
}

static const Stack *telling_dram(const Shelf *shelf)
{
    const double alone = stack_hit_rate(shelf->stacks.items[0]);
    double most_gain = -1;
    for (size_t i = 0; i < shelf->stacks.count; i++) {
        if (stack_is_of(shelf->stacks.items[i], "dram")) {
            most_gain = MAX(most_gain, stack_hit_rate(shelf->stacks.items[i]) - alone);
        }
    }
    const Stack *least = NULL;
    for (size_t i = 0; i < shelf->stacks.count; i++) {
        const Stack *stack = shelf->stacks.items[i];
        if (stack_is_of(stack, "dram") &&
            stack_hit_rate(stack) - alone >= MIN(most_gain, USUAL_SHARE_OF_BEST * most_gain) &&
            (least == NULL || stack->usable_bytes < least->usable_bytes)) {
            least = stack;
        }
    }
    return least;
}

static ChoiceKind kind_of(const Scenario *scenario, const Choice *choice)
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

bool choice_make(Shelf *shelf, Progress progress, Choice *choice, KvsimError *error)
{
    const Plan *plan = shelf->bench->plan;
    ProgressPart ladders = {&progress, 0, LADDERS_DONE};
    ProgressPart between = {&progress, LADDERS_DONE, NARROWING_DONE};
    if (!stacks_replay(shelf->bench, &shelf->stacks, progress_of_part(&ladders), error)) {
        return false;
    }
    *choice = (Choice){.alone = shelf->stacks.items[0],
                       .target_hit_rate = scenario_number_or(
                           plan->scenario, "target-hit-rate",
                           USUAL_SHARE_OF_BEST * stack_hit_rate(nearest(shelf, 0)))};
    if (!narrow_down(shelf, choice, progress_of_part(&between), error)) {
        return false;
    }
    const Stack *enough = cheapest(shelf, choice, NULL);
    choice->examined = enough != NULL ? enough : nearest(shelf, 1);
    if (!add_headroom(shelf, choice, error) || !try_rebuild(shelf->bench, choice, error)) {
        return false;
    }
    choice->dram = telling_dram(shelf);
    choice->spared_gpus =
        share_of(choice->examined->readings.spared_s - choice->alone->readings.spared_s,
                 json_number_at(choice->examined->run, "duration_s", 0)) *
        plan->hardware.gpus_per_replica;
    choice->kind = kind_of(plan->scenario, choice);
    return true;
}
