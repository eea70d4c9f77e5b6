/* What a run's JSON says of the fleet: "replicas", "fleet", "front_door", "tiers", "gpu_hours" and
 * "cost". */
#ifndef ANALYSIS_COMMON_FLEET_H
#define ANALYSIS_COMMON_FLEET_H

#include "scenarios/plan.h"

void fleet_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run);

#endif
