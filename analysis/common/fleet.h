/* What a run's JSON says of the fleet: "replicas", "fleet", "front_door", "tiers", "gpu_hours" and
 * "cost". */
#ifndef ANALYSIS_COMMON_FLEET_H
#define ANALYSIS_COMMON_FLEET_H

#include "scenarios/plan.h"

void fleet_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run);

/* Warns of what the fleet-wide figures of these runs hide. */
void fleet_warn(Notes *notes, const cJSON *runs);
/* The same for the one run that a study's advice rests on. */
void fleet_warn_of_run(Notes *notes, const cJSON *run);

#endif
