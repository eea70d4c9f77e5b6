#include "analysis/studies/calibration/agreement.h"

#include <gsl/gsl_sort.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "sim/base/text.h"

typedef struct {
    Arena *arena;
    const Measurement *measurement;
    const Simulated *simulated;
    cJSON *figures;
} Agreement;

static void add_row(const Agreement *agreement, const char *key, double observed, double simulated,
                    double relative_error)
{
    Arena *arena = agreement->arena;
    cJSON *row = json_add_object(arena, agreement->figures, NULL);
    json_add_string(arena, row, "load", agreement->measurement->load);
    json_add_string(arena, row, "figure", key);
    json_add_number(arena, row, "observed", observed);
    json_add_number(arena, row, "simulated", simulated);
    json_add_number(arena, row, "error", relative_error);
}

static void add_pair(const Agreement *agreement, const char *key, double observed, double simulated)
{
    add_row(agreement, key, observed, simulated, simulated / observed - 1);
}

static double ttft_s(const Timing *timing)
{
    return timing->ttft_s;
}

static double latency_s(const Timing *timing)
{
    return timing->latency_s;
}

/* Over the requests that have the metric on both sides. */
static void add_metric(const Agreement *agreement, const char *metric,
                       double (*value_of)(const Timing *))
{
    static const int percentiles[] = {50, 90, 95, 99};
    Arena *arena = agreement->arena;
    const size_t timed = agreement->measurement->timings.count;
    double *observed = ARENA_ARRAY(arena, double, timed);
    double *simulated = ARENA_ARRAY(arena, double, timed);
    size_t count = 0;
    double errors = 0;
    for (size_t i = 0; i < timed; i++) {
        observed[count] = value_of(&agreement->measurement->timings.items[i]);
        simulated[count] = value_of(&agreement->simulated->timings[i]);
        if (!isnan(observed[count] + simulated[count])) {
            errors += fabs(simulated[count] / observed[count] - 1);
            count++;
        }
    }
    if (count == 0) {
        return;
    }
    gsl_sort(observed, 1, count);
    gsl_sort(simulated, 1, count);
    add_pair(agreement, text_format(arena, "%s.mean", metric), gsl_stats_mean(observed, 1, count),
             gsl_stats_mean(simulated, 1, count));
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        const double share = percentiles[i] / 100.0;
        add_pair(agreement, text_format(arena, "%s.p%d", metric, percentiles[i]),
                 gsl_stats_quantile_from_sorted_data(observed, 1, count, share),
                 gsl_stats_quantile_from_sorted_data(simulated, 1, count, share));
    }
    add_row(agreement, text_format(arena, "%s.per_request", metric), NAN, NAN,
            errors / (double)count);
}

void agreement_add(Arena *arena, const Measurement *measurement, const Simulated *simulated,
                   cJSON *figures)
{
    const Agreement agreement = {arena, measurement, simulated, figures};
    for (size_t i = 0; i < measurement->figures.count; i++) {
        const ObservedFigure *figure = &measurement->figures.items[i];
        add_pair(&agreement, figure->key, figure->value, simulated->figures[i]);
    }
    add_metric(&agreement, "ttft_s", ttft_s);
    add_metric(&agreement, "tpot_s", timing_tpot_s);
    add_metric(&agreement, "latency_s", latency_s);
}

int64_t agreement_unserved(const Measurement *measurement, const Simulated *simulated)
{
    int64_t unserved = 0;
    for (size_t i = 0; i < measurement->timings.count; i++) {
        unserved += isnan(simulated->timings[i].latency_s) != 0;
    }
    return unserved;
}
