/* The time that has traffic: from the first arrival to the last, less the idle gaps between them
 * (sim/metrics/idle.h). Start one, add the requests in order of arrival, and finish it. */
#ifndef TRACES_MEASURES_ARRIVAL_SPAN_H
#define TRACES_MEASURES_ARRIVAL_SPAN_H

#include "sim/metrics/idle.h"

typedef struct {
    int64_t min_gap_ns;
    int64_t first_ns, last_ns;
    int64_t requests;
    TimeRanges idle; /* each from one arrival to the next, in order */
    int64_t idle_ns;
    const int64_t *idle_before_ns; /* each of those gaps, and then `idle_ns` */

    /* These take in the warm-up too. */
    int64_t all_requests, all_tokens;
    int32_t longest_prompt_tokens;
} ArrivalSpan;

/* `time_step_ns` is that of coarse timestamps, which is no pause in the traffic; or 0. */
ArrivalSpan arrival_span_start(int64_t time_step_ns);
void arrival_span_add(Arena *arena, ArrivalSpan *span, const KvsimRequest *request);
void arrival_span_finish(Arena *arena, ArrivalSpan *span);

/* 0 for requests that arrive all at once. */
static inline int64_t arrival_span_active_ns(const ArrivalSpan *span)
{
    return span->last_ns - span->first_ns - span->idle_ns;
}

/* The time with the idle gaps before it cut out. */
int64_t arrival_span_active_time(const ArrivalSpan *span, int64_t time_ns);
/* When the traffic last started or resumed, at or before that time. */
int64_t arrival_span_resumed_ns(const ArrivalSpan *span, int64_t time_ns);

/* The same requests, with the span's idle gaps closed up. */
KvsimSource without_idle_gaps(Arena *arena, KvsimSource input, const ArrivalSpan *span);

#endif
