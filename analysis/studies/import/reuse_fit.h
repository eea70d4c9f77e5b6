/* Gives a workload the reuse that makes a replay find the hit rate that the server did.
 *
 * Counters show only the reuse that the cache caught, so the workload never gets more than that: a
 * larger cache or a better router must not be credited with hits that nobody has seen.
 * Conversations supply it where the router and the pool would keep them, and a shared prefix the
 * rest. */
#ifndef ANALYSIS_STUDIES_IMPORT_REUSE_FIT_H
#define ANALYSIS_STUDIES_IMPORT_REUSE_FIT_H

#include "scenarios/import/metrics.h"

/* Adds "reuse" to the workload, which is already the server's setting. Returns the replay's hit
 * rate, or NaN if there is too little to replay. */
double reuse_fit(Server *server, const MeasuredTraffic *traffic, cJSON *workload);

#endif
