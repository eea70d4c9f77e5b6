#include "analysis/studies/calibration/misses.h"

#include <gsl/gsl_sort.h>
#include <math.h>
#include <string.h>

#include "analysis/studies/calibration/least_squares.h"
#include "sim/base/text.h"

enum {
    MAX_GROUPS = 12
};
static const double SLACK_STEPS =
    10; /* added to both sides of a TTFT, so that one step is little */
static const double OUTLIER_MISS = 0.2;
static const double MIN_RATIO = 1e-3; /* so that a time of 0 has a logarithm */

static size_t *order_by(Arena *arena, const double *keys, size_t count)
{
    size_t *order = ARENA_ARRAY(arena, size_t, count);
    gsl_sort_index(order, keys, 1, count);
    return order;
}

/* Load is judged by the datasheet's replay: sorting by a measurement would sort by its noise. */
static bool group_requests(Arena *arena, const Measurement *measurement, Misses *misses,
                           KvsimError *error)
{
    Simulated simulated;
    if (!measurement_replay(arena, measurement, NULL, &simulated, error)) {
        return false;
    }
    const size_t count = measurement->timings.count;
    double *keys = ARENA_ARRAY(arena, double, count);
    for (size_t grouping = 0; grouping < GROUPINGS; grouping++) {
        for (size_t i = 0; i < count; i++) {
            const double tpot_s = timing_tpot_s(&simulated.timings[i]);
            const double of_request[GROUPINGS] = {
                (double)i, measurement->timings.items[i].prompt_tokens, isnan(tpot_s) ? 0 : tpot_s};
            keys[i] = of_request[grouping];
        }
        misses->orders[grouping] = order_by(arena, keys, count);
    }
    misses->groups = MIN(count, MAX_GROUPS);
    misses->count = misses->groups * GROUPINGS * MISSES_PER_GROUP;
    return true;
}

bool misses_prepare(Arena *arena, const Evidence *evidence, Misses *misses, KvsimError *error)
{
    *misses = (Misses){.evidence = evidence,
                       .has_client_ttft = evidence_count_figures(evidence, "client_ttft") > 0};
    for (size_t i = 0; i < evidence->count; i++) {
        misses->count += evidence->items[i].figures.count;
    }
    return misses->count > 0 || group_requests(arena, &evidence->items[0], misses, error);
}

static double miss(double simulated, double observed)
{
    return log(simulated < MIN_RATIO * observed ? MIN_RATIO : simulated / observed);
}

static double ttft_miss(const Timing *simulated, const Timing *observed, double overhead_s)
{
    const double tpot_s = timing_tpot_s(observed);
    const double slack_s = isnan(tpot_s) ? 0 : SLACK_STEPS * tpot_s;
    return miss(simulated->ttft_s + overhead_s + slack_s, observed->ttft_s + slack_s);
}

/* With no TTFT to take off, the whole latency stands in. */
static double tpot_miss(const Timing *simulated, const Timing *observed, double overhead_s)
{
    return isnan(observed->ttft_s) ? miss(simulated->latency_s + overhead_s, observed->latency_s)
                                   : miss(timing_tpot_s(simulated), timing_tpot_s(observed));
}

static double prefill_miss(const Timing *simulated, const Timing *observed)
{
    const double observed_s = observed->ttft_s - observed->queue_delay_s;
    return observed_s > 0 ? miss(simulated->ttft_s - simulated->queue_delay_s, observed_s) : NAN;
}

static void average_groups(Arena *scratch, const Misses *misses, const Simulated *simulated,
                           double overhead_s, double *values)
{
    const Measurement *measurement = &misses->evidence->items[0];
    const size_t count = measurement->timings.count;
    double *known = ARENA_ARRAY(scratch, double, misses->count);
    memset(values, 0, misses->count * sizeof *values);
    for (size_t grouping = 0; grouping < GROUPINGS; grouping++) {
        for (size_t rank = 0; rank < count; rank++) {
            const size_t request = misses->orders[grouping][rank];
            const Timing *observed = &measurement->timings.items[request];
            const double own[MISSES_PER_GROUP] = {
                ttft_miss(&simulated->timings[request], observed, overhead_s),
                tpot_miss(&simulated->timings[request], observed, overhead_s),
                prefill_miss(&simulated->timings[request], observed)};
            const size_t slot =
                MISSES_PER_GROUP * (grouping * misses->groups + rank * misses->groups / count);
            for (size_t i = 0; i < MISSES_PER_GROUP; i++) {
                values[slot + i] += isnan(own[i]) ? 0 : softened(own[i], OUTLIER_MISS);
                known[slot + i] += !isnan(own[i]);
            }
        }
    }
    for (size_t i = 0; i < misses->count; i++) {
        values[i] = known[i] > 0 ? values[i] / known[i] : NAN;
    }
}

static bool counts_from_arrival(const char *key)
{
    return text_starts_with(key, "ttft") || text_starts_with(key, "latency");
}

bool misses_find(Arena *scratch, const Misses *misses, const StepFit *fit, double *values,
                 KvsimError *error)
{
    for (size_t t = 0; t < misses->evidence->count; t++) {
        const Measurement *measurement = &misses->evidence->items[t];
        Simulated simulated;
        if (!measurement_replay(scratch, measurement, &fit->correction, &simulated, error)) {
            return false;
        }
        for (size_t i = 0; i < measurement->figures.count; i++) {
            const ObservedFigure *figure = &measurement->figures.items[i];
            const double overhead_s =
                !misses->has_client_ttft && counts_from_arrival(figure->key) ? fit->overhead_s : 0;
            *values++ = miss(simulated.figures[i] + overhead_s, figure->value);
        }
        if (misses->groups > 0) {
            average_groups(scratch, misses, &simulated, fit->overhead_s, values);
        }
    }
    return true;
}

bool misses_find_bias(Arena *scratch, const Misses *misses, const StepFit *fit, double *bias,
                      KvsimError *error)
{
    const Measurement *measurement = &misses->evidence->items[0];
    Simulated simulated;
    if (!measurement_replay(scratch, measurement, &fit->correction, &simulated, error)) {
        return false;
    }
    double sum = 0;
    double known = 0;
    for (size_t i = 0; i < measurement->timings.count; i++) {
        const double own = miss(simulated.timings[i].latency_s + fit->overhead_s,
                                measurement->timings.items[i].latency_s);
        sum += isnan(own) ? 0 : softened(own, OUTLIER_MISS);
        known += !isnan(own);
    }
    *bias = share_of(sum, known);
    return true;
}
