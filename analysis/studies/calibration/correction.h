/* What a calibration does to the datasheet's times, and a plan that replays with other times. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_CORRECTION_H
#define ANALYSIS_STUDIES_CALIBRATION_CORRECTION_H

#include "scenarios/plan.h"

typedef struct {
    double factors[COEFFICIENT_COUNT];
    double serial_factor;
    double front_end_shift_s;
} Correction;

Correction correction_none(void);
StepCosts costs_corrected(const StepCosts *costs, const Correction *correction);

/* Copies that share all else with the plan. `costs` has an item for each of its groups. */
Plan plan_with_costs(Arena *arena, const Plan *plan, const StepCosts *costs);
Plan plan_corrected(Arena *arena, const Plan *plan, const Correction *correction);

#endif
