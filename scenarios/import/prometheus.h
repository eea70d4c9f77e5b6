/* Prometheus metrics of vLLM and SGLang, from scrapes of /metrics or from the JSON of a query, as
 * series of points that each belong to one server process, a target. */
#ifndef SCENARIOS_IMPORT_PROMETHEUS_H
#define SCENARIOS_IMPORT_PROMETHEUS_H

#include "sim/base/json.h"
#include "sim/base/map.h"
#include "sim/base/vector.h"

typedef struct {
    const char *file;
    double modified_s; /* of the file; NaN if it has none */
    double tokens;     /* generated so far, by which scrapes without times are put in order */
    bool is_query;
} Scrape;

typedef struct {
    double time_s; /* NaN if the file does not say */
    double value;
    size_t scrape;
} MetricPoint;

typedef struct {
    const char *name;    /* without "vllm:" or "sglang:" */
    const cJSON *labels; /* an object of strings */
    size_t target;
    VECTOR(MetricPoint) points;
} MetricSeries;

typedef struct {
    uint64_t identity; /* from its labels or its start time; 0 if it has neither */
    double started_s;  /* NaN if unknown */
} MetricTarget;

/* Start with `{.arena = arena}`. */
typedef struct {
    Arena *arena;
    VECTOR(Scrape) scrapes;
    VECTOR(MetricTarget) targets;
    VECTOR(MetricSeries) series;
    Map series_by_key, targets_by_identity; /* to a place, from 1 */
    const char *vllm_file, *sglang_file;    /* the first with metrics of each */
} Metrics;

/* Whether a line of the text starts with a metric of vLLM or SGLang. */
bool prometheus_is_scrape(const char *text);
bool prometheus_read_scrape(Metrics *metrics, const char *name, const char *text, double modified_s,
                            KvsimError *error);

/* Whether it is a reply of /api/v1/query or /api/v1/query_range. */
bool prometheus_is_query(const cJSON *document);
bool prometheus_read_query(Metrics *metrics, const char *name, const cJSON *document,
                           KvsimError *error);

/* Counters and the parts of histograms only grow while their process lives. */
bool metric_is_cumulative(const char *name);

#endif
