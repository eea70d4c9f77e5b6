/* The time that has traffic: when the requests after the warm-up arrive, less the idle gaps between
 * them (sim/metrics/idle.h). A follower's time is an estimate. */
#ifndef ANALYSIS_COMMON_ARRIVALS_H
#define ANALYSIS_COMMON_ARRIVALS_H

#include "scenarios/traffic/traffic.h"
#include "sim/metrics/idle.h"

typedef struct {
    int64_t first_ns, last_ns;
    int64_t requests;
    TimeRanges idle; /* each from one arrival to the next, in order */
    int64_t idle_ns;
    const int64_t *idle_before_ns; /* each of those gaps, and then `idle_ns` */

    /* These take in the warm-up too. */
    int64_t all_requests, all_tokens;
    int32_t longest_prompt_tokens;
} ArrivalSpan;

/* Fails if there are no requests. */
bool arrival_span(Arena *arena, const Traffic *traffic, ArrivalSpan *span, KvsimError *error);

/* 0 for requests that arrive all at once. */
static inline int64_t arrival_span_active_ns(const ArrivalSpan *span)
{
    return span->last_ns - span->first_ns - span->idle_ns;
}

/* The time with the idle gaps before it cut out. */
int64_t arrival_span_active_time(const ArrivalSpan *span, int64_t time_ns);
/* When the traffic last started or resumed, at or before that time. */
int64_t arrival_span_resumed_ns(const ArrivalSpan *span, int64_t time_ns);

/* Says what was left out, if anything was. */
void arrival_span_note(Notes *notes, const ArrivalSpan *span);

#endif
