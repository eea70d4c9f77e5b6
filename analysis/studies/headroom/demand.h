/* What the traffic asks of a replica's pool, measured by replaying it. Each figure is that of the
 * replica that needs the most. */
#ifndef ANALYSIS_STUDIES_HEADROOM_DEMAND_H
#define ANALYSIS_STUDIES_HEADROOM_DEMAND_H

#include "analysis/studies/headroom/watch.h"

typedef struct {
    double window_s;
    /* Of the replica with the worst window. It has none if the replay is shorter than one. */
    const Rolling *active;
    int32_t replica;
    int64_t burst_blocks;    /* active growth at the burst percentile; never below 0 */
    int64_t retained_blocks; /* the same of idle cached blocks, net of eviction and expiry */
} WindowDemand;

typedef struct {
    Ticks ticks;
    Routes routes; /* empty if there is one replica and every arrival has its own time */
    int64_t requests;
    double duration_s;
    int64_t uncapped_blocks; /* the pool in which the active blocks were measured */
    bool falls_behind;       /* even in that pool, the queue was still growing at the end */
    double longest_overload_s;

    int32_t busiest;
    int64_t active_blocks;
    double unevenness; /* the busiest replica's need over the mean of the others'; 0 if alone */
    WindowDemand *windows;

    double target_hit_rate, ceiling_hit_rate; /* NaN without prefix identity */
    int64_t working_set_blocks;               /* for the lower of those two */
    double one_hit_share;                     /* of the blocks stored, those never used again */
} ReplicaDemand;

/* The plan has no watermarks. `windows_s` rise. */
bool demand_measure(Arena *arena, const Plan *plan, const double *windows_s, size_t window_count,
                    Progress progress, ReplicaDemand *demand, KvsimError *error);

#endif
