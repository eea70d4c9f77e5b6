/* Whether the queue was still growing when the load stopped. Load that comes in phases, with idle
 * gaps between them, is judged phase by phase, so that a gap or a late row hides nothing. */
#ifndef SIM_METRICS_OVERLOAD_H
#define SIM_METRICS_OVERLOAD_H

#include "sim/base/vector.h"

/* Sums for the slope of queue delay against arrival time, in seconds. */
typedef struct {
    double count, arrival, delay, arrival_squared, product;
} DelayTrend;

typedef struct {
    int64_t start_ns;
    int64_t backlog; /* requests waiting at its last arrival */
    DelayTrend trend;
    /* Of those that arrived before the request that waited longest had ended. */
    DelayTrend early_trend;
    int64_t longest_wait_ns, longest_waiter_end_ns;
} LoadPhase;

typedef struct {
    VECTOR(LoadPhase) each;
    LoadPhase whole; /* all of them as one, once there are several */
} LoadPhases;

/* The load starts at that time, which may lie ahead. */
void load_phases_start(Arena *arena, LoadPhases *phases, int64_t start_ns);
/* The last request of the latest phase has arrived. */
void load_phases_stop(LoadPhases *phases, int64_t backlog);
/* Takes a completed request that is no warm-up. */
void load_phases_add(LoadPhases *phases, const KvsimOutcome *outcome);

/* Fills `overloaded` and `queue_growth`, from a result that has all else. */
void load_phases_judge(const LoadPhases *phases, KvsimResult *result);

#endif
