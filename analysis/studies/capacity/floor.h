/* The unloaded floor: each request alone on one idle replica, in the trace's order. Where that
 * misses the SLO, neither more replicas nor less load can meet it. */
#ifndef ANALYSIS_STUDIES_CAPACITY_FLOOR_H
#define ANALYSIS_STUDIES_CAPACITY_FLOOR_H

#include "analysis/common/arrivals.h"
#include "analysis/common/probe.h"

typedef struct {
    Probe probe;       /* judged on times and rejections alone */
    bool out_of_reach; /* it misses even with all the cache that a larger fleet could bring */
} Floor;

bool floor_measure(Arena *arena, const Plan *plan, const char *policy, Floor *floor,
                   KvsimError *error);

/* Of a floor that misses: why. Whole sentences. */
NEVER_NULL const char *floor_explain(Arena *arena, const Plan *plan, const ArrivalSpan *span,
                                     const Floor *floor);

#endif
