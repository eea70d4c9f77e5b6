/* Where a disaggregated request's time to its first token goes. */
#ifndef SIM_METRICS_HANDOFF_TIMES_H
#define SIM_METRICS_HANDOFF_TIMES_H

#include "sim/base/quantiles.h"

typedef struct {
    Sample prefill_queue_ns, prefill_ns, copy_ns, decode_queue_ns;
    int64_t local_prefills;
} HandoffTimes;

/* How long a prefilled request waited for its decoder's blocks. That is queueing too. */
static inline int64_t wait_after_prefill_ns(const KvsimOutcome *outcome)
{
    const int64_t wait_ns = outcome->copy_start_ns - outcome->prefilled_ns;
    return outcome->prefilled_ns >= 0 && wait_ns > 0 ? wait_ns : 0;
}

/* For a completed request. */
void handoff_times_add(HandoffTimes *times, Arena *arena, const KvsimOutcome *outcome);
void handoff_times_summarize(HandoffTimes *times, Arena *arena, KvsimDisaggregationResult *result);

#endif
