/* Ends a replay as soon as it is certain to miss the SLO, whatever the remaining requests do: more
 * of them are over a limit than its percentile allows, or too many were rejected. A search then
 * pays little for the sizes that are far too small. Give it to a Replay as `stop`. */
#ifndef ANALYSIS_COMMON_EARLY_STOP_H
#define ANALYSIS_COMMON_EARLY_STOP_H

#include "analysis/common/verdict.h"

typedef struct EarlyStop EarlyStop;

/* `requests` is no fewer than the replay offers after its warm-up. `inner`, which may be NULL,
 * watches the replay as well, and must outlive it. */
NEVER_NULL EarlyStop *early_stop_create(Arena *arena, const Slos *slos, double max_rejected,
                                        int64_t requests, const KvsimObserver *inner);
NEVER_NULL const KvsimObserver *early_stop_observer(EarlyStop *stop);
bool early_stop_has_fired(const EarlyStop *stop);

/* ---- Of a replay that was stopped: these describe the requests that had ended ---- */

int64_t early_stop_ended_requests(const EarlyStop *stop);
double early_stop_rejected_share(const EarlyStop *stop);
/* For the objective at that index; NaN unless it bounds a request's own time, or preemptions. */
double early_stop_figure(const EarlyStop *stop, size_t objective);
/* It has only the misses that are certain. */
Verdict early_stop_verdict(Arena *arena, const EarlyStop *stop);

#endif
