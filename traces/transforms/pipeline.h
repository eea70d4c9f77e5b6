/* The transforms in their one order. A stage that is off is not built, and so costs nothing.
 *
 *     each origin: new arrivals, assumed reuse
 *     all of them: mix, slice, loop, jitter, rate scale, limit and warm-up, closed loop
 *     or, for sessions: mix, slice, limit, sessions, jitter
 *
 * Every time in a pipeline is the trace's own, counted from its first arrival, so a change of rate
 * scale moves the same requests closer together and changes nothing else. */
#ifndef TRACES_TRANSFORMS_PIPELINE_H
#define TRACES_TRANSFORMS_PIPELINE_H

#include "traces/generator/workload.h"
#include "traces/trace.h"

/* A trace or a workload. The rest may be NULL. */
typedef struct {
    const Trace *trace;
    const Workload *workload;
    const Arrivals *arrivals; /* in place of a trace's own */
    const AssumedReuse *reuse;
} TrafficOrigin;

/* Zero is off in each. */
typedef struct {
    const TrafficOrigin *origins;
    size_t origin_count;
    uint64_t seed;
    int64_t jitter_ns;
    int64_t from_ns, until_ns;
    int64_t passes;
    double rate_scale;
    int64_t limit;
    int64_t warmup_ns, warmup_requests;
    int64_t clients, sessions;
    int32_t max_tokens;
} Pipeline;

/* Whether it gives one recorded trace as it is. */
bool pipeline_is_plain(const Pipeline *pipeline);
bool pipeline_has_followers(const Pipeline *pipeline);

/* Both can rewind. The pipeline must outlive them. In the second, each follower is an ordinary
 * request at its estimated time. */
KvsimSource pipeline_source(Arena *arena, const Pipeline *pipeline);
KvsimSource pipeline_timed_source(Arena *arena, const Pipeline *pipeline);

#endif
