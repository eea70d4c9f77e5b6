/* The rate of requests. A scrape of /metrics does not say when it was made, so the time comes from
 * the best evidence there is: the user, timestamps, the files' own times, or Little's law. */
#ifndef SCENARIOS_IMPORT_METRIC_RATE_H
#define SCENARIOS_IMPORT_METRIC_RATE_H

#include "scenarios/import/metric_window.h"
#include "scenarios/import/metrics.h"

/* The counters of requests that have ended, for a MetricQuery. */
#define METRIC_REQUESTS                                                                            \
    "e2e_request_latency_seconds_count request_success_total num_requests_total "                  \
    "request_generation_tokens_count request_prompt_tokens_count "                                 \
    "time_to_first_token_seconds_count"

/* Fills the traffic's duration, rate and course, for the targets that count. Its `requests` is set.
 */
void metric_rate_measure(Server *server, const MetricWindow *window, double interval_s,
                         MeasuredTraffic *traffic);

#endif
