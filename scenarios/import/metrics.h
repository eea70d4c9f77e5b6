/* What the metrics of vLLM and SGLang say of a server and of its traffic. */
#ifndef SCENARIOS_IMPORT_METRICS_H
#define SCENARIOS_IMPORT_METRICS_H

#include "scenarios/import/prometheus.h"
#include "scenarios/import/server.h"

enum {
    LOAD_COURSE_STEPS = 96
};

/* Of the whole fleet. What is unknown is NaN or NULL. */
typedef struct {
    const char *source;
    double requests; /* that the metrics saw end; 0 if there was no traffic */
    double duration_s, rate_per_s;
    const cJSON *prompt_tokens, *output_tokens; /* as metric_histogram() gives them */
    double hit_rate;
    bool since_start; /* each replica was scraped once */
    /* The rate in each equal part of the time, over the mean, where the metrics have a course. */
    double course[LOAD_COURSE_STEPS];
    size_t course_steps;
} MeasuredTraffic;

/* Sets the server's settings, pool and measurements, after its other files have been read.
 * `interval_s` is the time that the scrapes cover, or 0 if the user has not said. */
bool metrics_read(Server *server, Metrics *metrics, double interval_s, MeasuredTraffic *traffic,
                  KvsimError *error);

#endif
