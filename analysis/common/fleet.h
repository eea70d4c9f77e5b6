/* What a run's JSON says of the fleet: "replicas", "fleet", "front_door", "tiers", "gpu_hours" and
 * "cost". */
#ifndef ANALYSIS_COMMON_FLEET_H
#define ANALYSIS_COMMON_FLEET_H

#include "scenarios/plan.h"

void fleet_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run);
/* Adds one group's "tiers". A run's own are those of its first group. */
void tiers_to_json(Arena *arena, const ReplicaGroup *group, const KvsimGroupResult *figures,
                   const KvsimResult *result, cJSON *parent);

#endif
