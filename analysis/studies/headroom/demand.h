/* What the traffic asks of the pools, measured by replaying it. */
#ifndef ANALYSIS_STUDIES_HEADROOM_DEMAND_H
#define ANALYSIS_STUDIES_HEADROOM_DEMAND_H

#include "analysis/studies/headroom/options.h"
#include "analysis/studies/headroom/watch.h"

typedef struct {
    double window_s;
    /* Of the pool with the worst window. It has none if the replay is shorter than one. */
    const RollingWindow *active;
    int32_t pool;
    int64_t burst_blocks;    /* active growth at the burst percentile; never below 0 */
    int64_t retained_blocks; /* the same of idle cached blocks, net of eviction and expiry */
} WindowDemand;

/* Of one group of replicas. Each figure is that of the pool that needs the most. */
typedef struct {
    int64_t uncapped_blocks; /* the pool in which the active blocks were measured */
    double longest_overload_s;
    double traffic_share; /* the least of watch_traffic_share() */
    int32_t busiest;
    int64_t active_blocks;
    double unevenness; /* the busiest pool's need over the mean of the others'; 0 if alone */
    WindowDemand windows[MAX_WINDOWS];

    double target_hit_rate, ceiling_hit_rate; /* NaN without prefix identity */
    int64_t working_set_blocks;               /* for the lower of those two */
    double one_hit_share;                     /* of the blocks stored, those never used again */
} PoolDemand;

typedef struct {
    const Plan *plan;
    const HeadroomOptions *options;
    ArrivalSpan span;
    Ticks ticks;
    RequestRoutes routes;  /* empty if there is one pool and every arrival has its own time */
    const PoolWatch *real; /* the replay in the real pools */
    /* The replay in pools that hold no request back. If it is overloaded, memory is not the cause.
     */
    const KvsimResult *uncapped;
    PoolDemand groups[2]; /* as plan_group() counts them */
} FleetDemand;

/* The plan has no watermarks. This measures the active blocks and their bursts. */
bool demand_measure(Arena *arena, const Plan *plan, const HeadroomOptions *options,
                    Progress progress, FleetDemand *demand, KvsimError *error);

#endif
