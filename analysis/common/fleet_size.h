/* How many replicas a fleet has of each kind, and what that many cost, without a replay. */
#ifndef ANALYSIS_COMMON_FLEET_SIZE_H
#define ANALYSIS_COMMON_FLEET_SIZE_H

#include "scenarios/plan.h"

typedef struct {
    int64_t replicas;   /* the decoders, where there are prefillers */
    int64_t prefillers; /* 0 unless the fleet is disaggregated */
} FleetSize;

/* A quantity that grows with the size. */
typedef struct {
    double per_replica, per_prefiller, shared;
} FleetRates;

static inline double fleet_total(const FleetRates *rates, FleetSize size)
{
    return rates->per_replica * (double)size.replicas +
           rates->per_prefiller * (double)size.prefillers + rates->shared;
}

FleetSize fleet_size_of(const Plan *plan);
bool fleet_size_apply(FleetSize size, Scenario *scenario, KvsimError *error);
/* Adds "replicas" and, if there are any, "prefill_replicas". */
void fleet_size_to_json(Arena *arena, FleetSize size, cJSON *object);
/* "4 replicas", "3 prefillers and 5 decoders". */
NEVER_NULL const char *fleet_size_phrase(Arena *arena, FleetSize size);

FleetRates fleet_gpus(const Plan *plan);
/* For an hour, of the GPUs and the tiers; NaN without a --gpu-price. */
FleetRates fleet_prices(Arena *arena, const Plan *plan);
/* "6 x h200", or "4 x h100-sxm and 8 x h200"; "6 GPUs" if they have no name. */
NEVER_NULL const char *fleet_gpus_phrase(Arena *arena, const Plan *plan, FleetSize size);

#endif
