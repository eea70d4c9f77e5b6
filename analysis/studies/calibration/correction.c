#include "analysis/studies/calibration/correction.h"

#include "sim/base/numbers.h"

static const double MAX_COEFFICIENT_S = 1e3;

Correction correction_none(void)
{
    Correction correction = {.serial_factor = 1};
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        correction.factors[i] = 1;
    }
    return correction;
}

StepCosts costs_corrected(const StepCosts *costs, const Correction *correction)
{
    StepCosts corrected = *costs;
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(&corrected, i,
                        MIN(correction->factors[i] * coefficient_of(costs, i), MAX_COEFFICIENT_S));
    }
    corrected.step.serial_share = MIN(1, correction->serial_factor * costs->step.serial_share);
    corrected.operators.expert_serial_share =
        MIN(1, correction->serial_factor * costs->operators.expert_serial_share);

    /* A front end that is quicker than the estimate is so in both of its parts. */
    const double front_end_s = costs->front_end_s + correction->front_end_shift_s;
    corrected.front_end_s = MAX(0, MIN(front_end_s, MAX_COEFFICIENT_S));
    corrected.front_end_token_s *= MIN(1, share_of(corrected.front_end_s, costs->front_end_s));
    return corrected;
}

Plan plan_with_costs(Arena *arena, const Plan *plan, const StepCosts *costs)
{
    Plan copy = *plan;
    costs_to_config(arena, &costs[0], &copy.config);
    if (plan->prefillers != NULL) {
        costs_to_config(arena, &costs[1], plan_unshare_prefillers(arena, &copy));
    }
    return copy;
}

Plan plan_corrected(Arena *arena, const Plan *plan, const Correction *correction)
{
    StepCosts costs[2] = {0};
    for (size_t i = 0; i < plan_group_count(plan); i++) {
        const StepCosts planned = costs_of_config(plan_group(plan, i).config);
        costs[i] = costs_corrected(&planned, correction);
    }
    return plan_with_costs(arena, plan, costs);
}
