#include "analysis/studies/tune/decision.h"

#include "sim/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RUNNERS_UP = 4,
    SIZING_REPLAYS = 4, /* that a search from nearby may take */
    WHAT_IF_REPLAYS = 4 /* that the ends of the error and the predictive policy usually take */
};

/* The best design at these multiples of its size shows what more money buys. */
static const double FRONTIER_FACTORS[] = {1.25, 1.5, 2};

/* After the work of this many plain replays, no more runners-up are looked for. */
static const double MAX_EFFORT_FOR_RUNNERS_UP = 500;

/* A runner-up costs at most this many times the best. */
static const double MAX_RUNNER_UP_FACTOR = 1.5;

/* A dearer fleet is on the frontier if it lowers the latency by this share. */
static const double MIN_LATENCY_GAIN = 0.03;

static const Conditions WHOLE_TRACE = {0};

/* The answer and its error come first. What explains it is made while the budget lasts, or where
 * the space is so small that the budget could never be kept. */
static bool can_afford(const Tuner *tuner, size_t replays)
{
    const size_t budget = descent_replay_budget(tuner);
    return tuner_replay_count(tuner) + replays <= budget || tuner_replay_count(tuner) > budget;
}

static const Evaluation *if_passes(const Evaluation *evaluation)
{
    return evaluation_passes(evaluation) ? evaluation : NULL;
}

static const Evaluation *size_near(Tuner *tuner, const Blueprint *blueprint, Conditions conditions,
                                   const Evaluation *like)
{
    if (blueprint->failure != NULL) {
        return NULL;
    }
    const FleetSize start =
        blueprint == like->blueprint ? like->size : tuner_size_like(tuner, blueprint, like);
    return if_passes(tuner_size(tuner, blueprint, conditions, start, SIZE_FROM_NEAR));
}

static int cheapest_first(const void *left, const void *right)
{
    const Evaluation *a = *(const Evaluation *const *)left;
    const Evaluation *b = *(const Evaluation *const *)right;
    if (cost_is_lower(evaluation_cost(a), evaluation_cost(b)) ||
        cost_is_lower(evaluation_cost(b), evaluation_cost(a))) {
        return evaluation_cost(a) < evaluation_cost(b) ? -1 : 1;
    }
    if (a->probe.verdict.excess != b->probe.verdict.excess) {
        return a->probe.verdict.excess < b->probe.verdict.excess ? -1 : 1;
    }
    return memcmp(a->blueprint->design.picks, b->blueprint->design.picks,
                  sizeof a->blueprint->design.picks);
}

static void sort_evaluations(Evaluations *evaluations)
{
    if (evaluations->count > 1) {
        qsort(evaluations->items, evaluations->count, sizeof *evaluations->items, cheapest_first);
    }
}

static bool has_blueprint(const Evaluations *evaluations, const Blueprint *blueprint)
{
    for (size_t i = 0; i < evaluations->count; i++) {
        if (evaluations->items[i]->blueprint == blueprint) {
            return true;
        }
    }
    return false;
}

/* Sizes the search's best and its nearest rivals on the whole trace, where any of them may win. */
static const Evaluation *confirm(Tuner *tuner, const Descent *descent, Decision *decision)
{
    Arena *arena = tuner->study->arena;
    const Evaluation *best = size_near(tuner, descent->best->blueprint, WHOLE_TRACE, descent->best);
    Evaluations sized = {0};
    VECTOR_PUSH(arena, &sized, descent->best);
    for (size_t i = descent->contenders.count; i > 0 && sized.count <= MAX_RUNNERS_UP + 1; i--) {
        const Evaluation *contender = descent->contenders.items[i - 1];
        const bool is_needed = best == NULL || tuner->excerpt_requests > 0;
        if (!has_blueprint(&sized, contender->blueprint) &&
            (is_needed || !tuner->space->is_narrowed)) {
            VECTOR_PUSH(arena, &sized, contender);
            const Evaluation *rival =
                size_near(tuner, contender->blueprint, WHOLE_TRACE, contender);
            if (rival != NULL &&
                (best == NULL || cost_is_lower(evaluation_cost(rival), evaluation_cost(best)))) {
                best = rival;
            }
        }
    }
    if (space_has_given_design(tuner->space) && evaluation_passes(descent->first)) {
        decision->resized =
            size_near(tuner, descent->first->blueprint, WHOLE_TRACE, descent->first);
    }
    const Evaluation *resized = decision->resized;
    return resized != NULL &&
                   (best == NULL || !cost_is_lower(evaluation_cost(best), evaluation_cost(resized)))
               ? resized
               : best;
}

static const Blueprint *without_change(Tuner *tuner, const Evaluation *best, size_t dimension)
{
    Design design = best->blueprint->design;
    const int given = tuner->space->dimensions.items[dimension].given;
    if (given == NOT_LISTED || design.picks[dimension] == given) {
        return NULL;
    }
    design.picks[dimension] = given;
    return tuner_blueprint(tuner, design);
}

static bool changes_roles(const Space *space, const Blueprint *blueprint)
{
    return (blueprint->given_size.prefillers > 0) !=
           (scenario_integer(space->scenario, "prefill-replicas") > 0);
}

/* Splitting or joining the roles is the largest change. After that, step times that are better
 * known count. */
static bool is_safer(const Space *space, const Blueprint *one, const Blueprint *other)
{
    return changes_roles(space, one) != changes_roles(space, other)
               ? changes_roles(space, other)
               : one->step_error < other->step_error;
}

static bool is_shape(const Space *space, size_t dimension)
{
    const DimensionKind kind = space->dimensions.items[dimension].kind;
    return kind == DIMENSION_LAYOUT || kind == DIMENSION_ROLES;
}

/* A setting that the climb took for a little more margin is not worth asking for. */
static const Evaluation *drop_needless_changes(Tuner *tuner, const Evaluation *best,
                                               bool keeps_shape)
{
    for (size_t i = tuner->space->dimensions.count; i > 0; i--) {
        const Blueprint *plainer = keeps_shape && is_shape(tuner->space, i - 1)
                                       ? NULL
                                       : without_change(tuner, best, i - 1);
        if (plainer == NULL || plainer->failure != NULL ||
            is_safer(tuner->space, best->blueprint, plainer)) {
            continue;
        }
        const Evaluation wanted = {plainer, tuner_size_like(tuner, plainer, best),
                                   .conditions = WHOLE_TRACE};
        if (!cost_is_lower(evaluation_cost(best), evaluation_cost(&wanted)) &&
            can_afford(tuner, 1 + WHAT_IF_REPLAYS) &&
            evaluation_passes(tuner_replay(tuner, wanted))) {
            best = tuner_replay(tuner, wanted);
        }
    }
    return best;
}

static void weigh_changes(Tuner *tuner, Decision *decision)
{
    const Evaluation *best = decision->best;
    for (size_t i = 0; i < tuner->space->dimensions.count; i++) {
        if (best->blueprint->design.picks[i] == tuner->space->dimensions.items[i].given) {
            continue;
        }
        const Blueprint *plainer = without_change(tuner, best, i);
        DesignChange change = {i, plainer != NULL && can_afford(tuner, SIZING_REPLAYS), NULL};
        if (change.is_sized) {
            change.without = size_near(tuner, plainer, WHOLE_TRACE, best);
        }
        VECTOR_PUSH(tuner->study->arena, &decision->changes, change);
    }
}

static bool is_plain_replay(const Evaluation *evaluation)
{
    return !evaluation->conditions.on_excerpt &&
           evaluation->conditions.speed == STEPS_AS_ESTIMATED &&
           !evaluation->blueprint->design.is_predictive && evaluation->probe.result != NULL;
}

static Evaluations plain_replays(const Tuner *tuner)
{
    Evaluations all = {0};
    for (size_t i = 0; i < tuner->evaluations.count; i++) {
        if (is_plain_replay(tuner->evaluations.items[i])) {
            VECTOR_PUSH(tuner->study->arena, &all, tuner->evaluations.items[i]);
        }
    }
    sort_evaluations(&all);
    return all;
}

/* Whether it has all the changes of the other, and so is that one with more to set. Unless --vary
 * names them, batch limits do not make another choice. */
static bool only_adds_to(const Space *space, const Evaluation *evaluation, const Evaluation *other)
{
    for (size_t i = 0; i < space->dimensions.count; i++) {
        const int pick = other->blueprint->design.picks[i];
        const bool is_limit =
            !space->is_narrowed && strstr(space->dimensions.items[i].name, "max-num-") != NULL;
        if (!is_limit && (is_shape(space, i) || pick != space->dimensions.items[i].given) &&
            pick != evaluation->blueprint->design.picks[i]) {
            return false;
        }
    }
    return evaluation->blueprint == other->blueprint ||
           evaluation_gpus(evaluation) == evaluation_gpus(other);
}

/* The climb replays another layout only where it would be cheaper, so none is known to pass. */
static void size_other_layouts(Tuner *tuner, const Evaluation *best, double max_cost)
{
    const Space *space = tuner->space;
    for (size_t i = 0; i < space->dimensions.count; i++) {
        const Dimension *dimension = &space->dimensions.items[i];
        for (size_t k = 0; (dimension->kind == DIMENSION_LAYOUT || space->is_narrowed) &&
                           k < dimension->alternatives.count;
             k++) {
            Design design = best->blueprint->design;
            design.picks[i] = (int)k;
            const Blueprint *blueprint = tuner_blueprint(tuner, design);
            const FleetSize size = tuner_size_below(tuner, blueprint, &blueprint->cost, max_cost,
                                                    evaluation_prefill_share(best));
            if (blueprint != best->blueprint && size.replicas > 0 &&
                can_afford(tuner, 2 * (size_t)SIZING_REPLAYS) &&
                tuner->effort < MAX_EFFORT_FOR_RUNNERS_UP) {
                tuner_size(tuner, blueprint, WHOLE_TRACE, size, SIZE_DOWN_FROM);
            }
        }
    }
}

static bool is_new_choice(const Space *space, const Decision *decision,
                          const Evaluation *evaluation)
{
    bool is_new = evaluation_passes(evaluation) && !only_adds_to(space, evaluation, decision->best);
    for (size_t k = 0; k < decision->runners_up.count; k++) {
        is_new &= !only_adds_to(space, evaluation, decision->runners_up.items[k]);
    }
    return is_new;
}

/* The cheapest that was found of each design that is a choice in its own right. */
static void list_runners_up(Tuner *tuner, Decision *decision)
{
    const double max_cost = evaluation_cost(decision->best) * (MAX_RUNNER_UP_FACTOR + 1e-6);
    size_other_layouts(tuner, decision->best, max_cost);
    const Evaluations all = plain_replays(tuner);
    Evaluations *listed = &decision->runners_up;
    for (size_t i = 0; i < all.count && listed->count < MAX_RUNNERS_UP; i++) {
        if (is_new_choice(tuner->space, decision, all.items[i]) &&
            (listed->count == 0 || evaluation_cost(all.items[i]) < max_cost)) {
            const Evaluation *plainest = tuner->space->is_narrowed
                                             ? all.items[i]
                                             : drop_needless_changes(tuner, all.items[i], true);
            if (is_new_choice(tuner->space, decision, plainest)) {
                VECTOR_PUSH(tuner->study->arena, listed, plainest);
            }
        }
    }
    sort_evaluations(listed);
}

Slo decision_latency(const Tuner *tuner, const Evaluation *best)
{
    Slo tightest = {.path = "ttft_s.p95", .metric = "ttft_s", .statistic = "p95"};
    double max_excess = -1;
    for (size_t i = 0; i < tuner->slos.count; i++) {
        const Slo *slo = &tuner->slos.items[i];
        const double excess =
            best->probe.result != NULL ? slo_excess(slo, slo_figure(slo, best->probe.result)) : 0;
        if (slo->statistic != NULL && excess > max_excess) {
            tightest = *slo;
            max_excess = excess;
        }
    }
    return tightest;
}

/* The first is just cheaper than the best, and so shows what the SLO costs. */
static void replay_around_best(Tuner *tuner, const Evaluation *best)
{
    const Blueprint *blueprint = best->blueprint;
    for (size_t i = 0; i <= COUNT_OF(FRONTIER_FACTORS) && can_afford(tuner, 1); i++) {
        const double cost = evaluation_cost(best) * (i > 0 ? FRONTIER_FACTORS[i - 1] + 1e-6 : 1);
        const FleetSize size = tuner_size_below(tuner, blueprint, &blueprint->cost, cost,
                                                evaluation_prefill_share(best));
        if (size.replicas > 0) {
            tuner_replay(tuner, (Evaluation){blueprint, size, WHOLE_TRACE, .runs_to_end = true});
        }
    }
}

/* A fleet that falls behind or turns requests away has no latency to speak of. */
static double latency_of(const Slo *latency, const Evaluation *evaluation)
{
    const unsigned misses = evaluation->probe.verdict.misses;
    return (misses & (MISSED_BY_FALLING_BEHIND | MISSED_BY_REJECTING)) != 0
               ? NAN
               : slo_figure(latency, evaluation->probe.result);
}

/* The best stands for its own cost, and a dearer fleet must meet the SLO to be worth its price. */
static void list_frontier(const Tuner *tuner, Decision *decision)
{
    const Slo latency = decision_latency(tuner, decision->best);
    const Evaluations all = plain_replays(tuner);
    const Evaluation *best = decision->best;
    Evaluations *frontier = &decision->frontier;
    const double max_cost =
        evaluation_cost(best) * (FRONTIER_FACTORS[COUNT_OF(FRONTIER_FACTORS) - 1] + 1e-6);
    double lowest_s = INFINITY;
    for (size_t i = 0; i < all.count; i++) {
        const Evaluation *evaluation = all.items[i];
        const double latency_s = latency_of(&latency, evaluation);
        const bool is_worth_showing =
            cost_is_lower(evaluation_cost(evaluation), evaluation_cost(best))
                ? latency_s > latency_of(&latency, best)
                : cost_is_lower(evaluation_cost(best), evaluation_cost(evaluation)) &&
                      evaluation_passes(evaluation) && evaluation_cost(evaluation) <= max_cost;
        if (evaluation != best &&
            !(is_worth_showing && latency_s < lowest_s * (1 - MIN_LATENCY_GAIN))) {
            continue;
        }
        lowest_s = latency_s;
        if (frontier->count > 0 &&
            !cost_is_lower(evaluation_cost(frontier->items[frontier->count - 1]),
                           evaluation_cost(evaluation))) {
            frontier->count--;
        }
        VECTOR_PUSH(tuner->study->arena, frontier, evaluation);
    }
}

/* For what can only make the best cheaper. On a short budget, only its own size is replayed. */
static const Evaluation *size_what_if(Tuner *tuner, const Blueprint *blueprint,
                                      Conditions conditions, const Evaluation *best)
{
    return can_afford(tuner, 1 + SIZING_REPLAYS) || blueprint->failure != NULL
               ? size_near(tuner, blueprint, conditions, best)
               : tuner_replay(tuner,
                              (Evaluation){blueprint, best->size, conditions, .runs_to_end = true});
}

static void try_predictive(Tuner *tuner, Decision *decision)
{
    Design design = decision->best->blueprint->design;
    design.is_predictive = true;
    if (!text_starts_with(scenario_text(tuner->space->scenario, "policy"), "predictive")) {
        decision->predictive =
            size_what_if(tuner, tuner_blueprint(tuner, design), WHOLE_TRACE, decision->best);
    }
}

/* Where --vary lists the prefillers, their number is part of the design and not of its size. */
static const Evaluation *size_if_slower(Tuner *tuner, const Evaluation *best)
{
    const Conditions slower = {.speed = STEPS_SLOWER};
    const Evaluation *sized = size_near(tuner, best->blueprint, slower, best);
    for (size_t i = 0; i < tuner->space->dimensions.count; i++) {
        const Dimension *dimension = &tuner->space->dimensions.items[i];
        Design design = best->blueprint->design;
        while (sized == NULL && strcmp(dimension->name, "prefill-replicas") == 0 &&
               ++design.picks[i] < (int)dimension->alternatives.count) {
            sized = size_near(tuner, tuner_blueprint(tuner, design), slower, best);
        }
    }
    return sized;
}

static void explain(Tuner *tuner, Decision *decision)
{
    const Evaluation *best = decision->best;
    if (best->blueprint->step_error > 0) {
        decision->at_speed[STEPS_SLOWER] = size_if_slower(tuner, best);
        decision->at_speed[STEPS_FASTER] =
            size_what_if(tuner, best->blueprint, (Conditions){.speed = STEPS_FASTER}, best);
    }
    try_predictive(tuner, decision);
    weigh_changes(tuner, decision);
    replay_around_best(tuner, best);
    list_runners_up(tuner, decision);
    list_frontier(tuner, decision);
}

/* A replay that was made to explain the best may itself be cheaper, or as cheap and safer to change
 * to. */
static const Evaluation *better_than(const Tuner *tuner, const Decision *decision)
{
    const Evaluation *best = decision->best;
    const Evaluations all = plain_replays(tuner);
    for (size_t i = 0;
         i < all.count && !cost_is_lower(evaluation_cost(best), evaluation_cost(all.items[i]));
         i++) {
        const bool is_preferred = decision->changes.count > 0 &&
                                  is_safer(tuner->space, all.items[i]->blueprint, best->blueprint);
        if (evaluation_passes(all.items[i]) &&
            (is_preferred || cost_is_lower(evaluation_cost(all.items[i]), evaluation_cost(best)))) {
            return all.items[i];
        }
    }
    return NULL;
}

Decision decision_make(Tuner *tuner, const Descent *descent)
{
    Decision decision = {0};
    const Evaluation *best =
        evaluation_passes(descent->best) ? confirm(tuner, descent, &decision) : NULL;
    if (best == NULL) {
        best = tuner_replay(tuner, (Evaluation){descent->best->blueprint, descent->best->size,
                                                WHOLE_TRACE, .runs_to_end = true});
    }
    if (!evaluation_passes(best)) {
        decision.best = best;
        try_predictive(tuner, &decision);
        return decision;
    }
    for (; best != NULL; best = better_than(tuner, &decision)) {
        decision = (Decision){.best = drop_needless_changes(tuner, best, false),
                              .resized = decision.resized};
        explain(tuner, &decision);
    }
    return decision;
}
