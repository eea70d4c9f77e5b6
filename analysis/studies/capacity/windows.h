/* The SLO window by window: a week's p95 hides its peak hour. A request belongs to the window in
 * which it arrived, and windows follow one another from the first arrival, and afresh after an idle
 * gap. Only the objectives on a request's own times are judged here; inter-token latency is not
 * among them. */
#ifndef ANALYSIS_STUDIES_CAPACITY_WINDOWS_H
#define ANALYSIS_STUDIES_CAPACITY_WINDOWS_H

#include "analysis/common/arrivals.h"
#include "scenarios/fleet/slo.h"

typedef struct Windows Windows;

typedef struct {
    const Slo *slo; /* NULL if no window could be judged */
    double start_s; /* after the first arrival, on the span's clock */
    int64_t requests;
    double value;
    int64_t windows, windows_missed;
} WorstWindow;

bool windows_can_judge(const Slo *slo);

/* The length is on the span's clock, and the replay runs `speed_up` times as fast. */
NEVER_NULL Windows *windows_create(Arena *arena, const Slos *slos, const ArrivalSpan *span,
                                   double length_s, double speed_up);
KvsimObserver windows_observer(Windows *windows);
/* The window that is furthest over a limit, or nearest to one. One that holds only a few
 * stragglers has no percentile to speak of, and is not judged. */
WorstWindow windows_worst(Windows *windows);

#endif
