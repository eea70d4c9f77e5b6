/* A workload with the rate and lengths that a server measured. Its reuse is fitted by replaying it.
 */
#ifndef SCENARIOS_IMPORT_MEASURED_WORKLOAD_H
#define SCENARIOS_IMPORT_MEASURED_WORKLOAD_H

#include "scenarios/import/metrics.h"

#define MEASURED_WORKLOAD_DESCRIPTION "Fitted to a server's metrics."

/* NULL if the traffic lacks a length; the server's `lacks` then says so. Without a rate, the
 * workload has no arrivals. */
cJSON *measured_workload(Server *server, const MeasuredTraffic *traffic, double context_tokens);
/* The server's mean latencies as an --observed point, or NULL. */
const char *measured_point(Server *server);

#endif
