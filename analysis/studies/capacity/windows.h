/* The SLO window by window: a week's p95 hides its peak hour. A request belongs to the window in
 * which it arrived, and windows follow one another from the first arrival. Only the objectives on a
 * request's own times are judged here; inter-token latency is not among them. */
#ifndef ANALYSIS_STUDIES_CAPACITY_WINDOWS_H
#define ANALYSIS_STUDIES_CAPACITY_WINDOWS_H

#include "scenarios/fleet/slo.h"

typedef struct Windows Windows;

typedef struct {
    const Slo *slo; /* NULL if no window could be judged */
    int64_t index, requests;
    double value;
    int64_t windows, windows_missed;
} WorstWindow;

bool windows_can_judge(const Slo *slo);

/* Times are on the replay's clock. */
NEVER_NULL Windows *windows_create(Arena *arena, const Slos *slos, int64_t start_ns,
                                   double length_s);
KvsimObserver windows_observer(Windows *windows);
/* The window that is furthest over a limit, or nearest to one. */
WorstWindow windows_worst(Windows *windows);

#endif
