/* Idle time: stretches that are far longer than the traffic's own rhythm explains, such as a night
 * without requests, or the wait for one late row. Rates and verdicts leave them out. */
#ifndef SIM_METRICS_IDLE_H
#define SIM_METRICS_IDLE_H

#include "sim/base/numbers.h"
#include "sim/base/vector.h"

#define MIN_IDLE_NS (30 * NS_PER_S)
/* A think time is part of the traffic, unless it is so long that the user had left. */
#define MAX_BUSY_THINK_NS (3600 * NS_PER_S)

typedef struct {
    int64_t from_ns, until_ns;
} TimeRange;

typedef VECTOR(TimeRange) TimeRanges;

/* Whether a gap stands out among `requests` that are spread over `span_ns`. A Poisson process makes
 * one in half a billion of its gaps that long. */
static inline bool gap_is_idle(int64_t gap_ns, int64_t span_ns, int64_t requests)
{
    return gap_ns >= MIN_IDLE_NS && (double)gap_ns * (double)requests > 20 * (double)span_ns;
}

/* Keeps the gaps that are idle, in their order, and returns their total length. They are the
 * shortest gap that stands out from the span without the longer ones, and all of those. So a day of
 * hourly probes is as idle as an empty day. Between short bursts, a gap must stand out from the
 * other gaps. */
int64_t keep_idle_gaps(Arena *arena, TimeRanges *gaps, TimeRange span, int64_t requests);

/* Adds a request's life to the periods in which something was in flight. Requests come in order of
 * their ends. Periods are at least MIN_IDLE_NS apart. */
static inline void busy_periods_add(Arena *arena, TimeRanges *periods, TimeRange life)
{
    while (periods->count > 0 &&
           life.from_ns - periods->items[periods->count - 1].until_ns < MIN_IDLE_NS) {
        periods->count--;
        life.from_ns = MIN(life.from_ns, periods->items[periods->count].from_ns);
    }
    VECTOR_PUSH(arena, periods, life);
}

int64_t busy_periods_idle_ns(Arena *arena, const TimeRanges *periods, int64_t requests);

#endif
