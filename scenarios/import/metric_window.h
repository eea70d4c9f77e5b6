/* The time that a set of metrics covers, and what happened in it: from each target's first scrape
 * to its last, or since its start if every target was scraped once. */
#ifndef SCENARIOS_IMPORT_METRIC_WINDOW_H
#define SCENARIOS_IMPORT_METRIC_WINDOW_H

#include "scenarios/import/prometheus.h"

typedef struct {
    MetricPoint first, last; /* of any of its series; `value` means nothing */
    bool has_points;
    bool counts; /* it has a window, and serves the chosen model */
    bool prefills;
} TargetWindow;

typedef struct {
    const Metrics *metrics;
    const char *model;     /* the model_name that counts; NULL is any */
    TargetWindow *targets; /* beside the metrics' own */
    bool since_start;
    bool has_times;
    bool was_reset; /* a counter fell, so its process restarted */
} MetricWindow;

/* Which series to add up. `names` lists alternatives between spaces, such as a metric's new and old
 * names: only the first that any series has is used. */
typedef struct {
    const char *names;
    bool of_prefillers;
    const size_t *target; /* only this one, whatever its role; may be NULL */
} MetricQuery;

typedef VECTOR(const MetricSeries *) MetricMatches;

/* Puts each series' points in order. */
MetricWindow metric_window_create(Metrics *metrics);

MetricMatches metric_select(const MetricWindow *window, MetricQuery query);
/* Each is NaN if no series matches. */
double metric_increase(const MetricWindow *window, MetricQuery query);
double metric_series_increase(const MetricWindow *window, const MetricSeries *series);
/* Of a gauge: each series' mean over time, and then the sum or the mean of those. */
double metric_gauge_sum(const MetricWindow *window, MetricQuery query);
double metric_gauge_mean(const MetricWindow *window, MetricQuery query);

/* {"le": finite upper edges, "counts": one more than those, "mean"}, or NULL if it counted nothing.
 * `query` names it without _bucket. Without buckets, the lists are left out. */
cJSON *metric_histogram(const MetricWindow *window, MetricQuery query);

#endif
