/* What a replayed fleet costs, in the currency of --gpu-price. */
#ifndef ANALYSIS_COMMON_COST_H
#define ANALYSIS_COMMON_COST_H

#include "scenarios/fleet/tiers.h"
#include "scenarios/plan.h"

/* Without a --gpu-price, whatever includes the GPUs' price is NaN. */
typedef struct {
    double gpu_hours;
    double gpus, tiers, total; /* over the whole replay */
    double active_share;       /* of those, what was spent while there was traffic */
    double per_hour;
    double per_million_tokens, per_million_output_tokens; /* idle time included */
} Cost;

Cost cost_of(Arena *arena, const Plan *plan, const KvsimResult *result);
/* Adds "gpu_hours" and, given a price, "cost". */
void cost_to_json(Arena *arena, const Cost *cost, cJSON *run);

/* A tier that --tier did not name is the swap space, which comes with the host. */
TierSpec cost_tier_spec(Arena *arena, const ReplicaGroup *group, size_t level);
/* Both are of one group, over the whole replay. */
double cost_of_tier(const TierSpec *spec, const KvsimGroupResult *figures,
                    const KvsimResult *result);
double cost_gpu_hours(const ReplicaGroup *group, const KvsimGroupResult *figures);

#endif
