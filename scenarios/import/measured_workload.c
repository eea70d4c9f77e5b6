#include "scenarios/import/measured_workload.h"

#include <gsl/gsl_roots.h>
#include <math.h>
#include <stdlib.h>

#include "traces/generator/workload.h"

enum {
    LENGTHS_PER_BUCKET = 8,
    ROOT_STEPS = 40,
    /* Enough that the means of what is drawn are within a few percent, and no slower than needed.
     */
    MIN_REQUESTS = 10000,
    MAX_STEADY_REQUESTS = 40000,
    MAX_COURSE_REQUESTS = 100000
};

/* A steady load lasts this long, or this many mean latencies, so that queues and caches settle. */
static const double STEADY_DURATION_S = 600, STEADY_LATENCIES = 40;
static const double ASSUMED_SIGMA = 0.8; /* near that of the public chat traces */
static const double MAX_LOG_SKEW = 12;

static double rounded(Arena *arena, double value)
{
    return strtod(text_format(arena, "%.5g", value), NULL);
}

/* ---- Lengths ----
 *
 * Buckets are up to 2.5 times as wide as they start, so where lengths lie within them decides the
 * mean. Each gets a few lengths, all skewed alike towards one edge until the mean is the measured
 * one. */

typedef struct {
    const cJSON *histogram;
    double max_tokens, mean;
    cJSON *values, *weights; /* filled if not NULL */
    Arena *arena;
} LengthFit;

static double error_of_mean(double log_skew, void *context)
{
    const LengthFit *fit = context;
    const cJSON *edge = json_at(fit->histogram, "le")->child;
    double sum = 0;
    double total = 0;
    double low = 1;
    const cJSON *count = NULL;
    cJSON_ArrayForEach (count, json_at(fit->histogram, "counts")) {
        const double top = edge != NULL ? edge->valuedouble : fmax(2.5 * low, 2 * fit->mean);
        const double high = fmax(fmin(top, fit->max_tokens), low);
        for (int i = 0; i < LENGTHS_PER_BUCKET && count->valuedouble > 0; i++) {
            const double place = pow((i + 0.5) / LENGTHS_PER_BUCKET, exp(log_skew));
            const double tokens = low * pow(high / low, place);
            sum += tokens * count->valuedouble;
            total += count->valuedouble;
            if (fit->values != NULL) {
                json_add_number(fit->arena, fit->values, NULL, round(tokens));
                json_add_number(fit->arena, fit->weights, NULL, count->valuedouble);
            }
        }
        low = fmin(floor(top) + 1, KVSIM_MAX_TOKENS);
        edge = edge != NULL ? edge->next : NULL;
    }
    return sum / total - fit->mean;
}

static void free_solver(void *solver)
{
    gsl_root_fsolver_free(solver);
}

/* False if no lengths within the buckets give the mean. */
static bool fit_skew(LengthFit *fit, double *log_skew)
{
    const double longest = error_of_mean(-MAX_LOG_SKEW, fit);
    const double shortest = error_of_mean(MAX_LOG_SKEW, fit);
    if (!(longest > 0 && shortest < 0)) {
        *log_skew = fabs(longest) < fabs(shortest) ? -MAX_LOG_SKEW : MAX_LOG_SKEW;
        return fmin(fabs(longest), fabs(shortest)) < 0.01 * fit->mean;
    }
    gsl_function function = {error_of_mean, fit};
    gsl_root_fsolver *solver =
        arena_defer(fit->arena, free_solver, gsl_root_fsolver_alloc(gsl_root_fsolver_bisection));
    gsl_root_fsolver_set(solver, &function, -MAX_LOG_SKEW, MAX_LOG_SKEW);
    for (int i = 0; i < ROOT_STEPS; i++) {
        gsl_root_fsolver_iterate(solver);
    }
    *log_skew = gsl_root_fsolver_root(solver);
    return true;
}

static void add_lengths(Server *server, cJSON *workload, const char *key, const cJSON *histogram,
                        double max_tokens)
{
    Arena *arena = server->arena;
    const double mean = fmin(fmax(json_number_at(histogram, "mean", 1), 1), KVSIM_MAX_TOKENS);
    LengthFit fit = {
        .histogram = histogram, .max_tokens = fmax(max_tokens, mean), .mean = mean, .arena = arena};
    cJSON *lengths = json_add_object(arena, workload, key);
    double log_skew = 0;
    if (json_at(histogram, "le") != NULL && fit_skew(&fit, &log_skew)) {
        json_add_string(arena, lengths, "distribution", "resampled");
        fit.values = json_add_array(arena, lengths, "values");
        fit.weights = json_add_array(arena, lengths, "weights");
        error_of_mean(log_skew, &fit);
        return;
    }
    json_add_string(arena, lengths, "distribution", "lognormal");
    json_add_number(arena, lengths, "mean", rounded(arena, mean));
    json_add_number(arena, lengths, "sigma", ASSUMED_SIGMA);
    json_add_number(arena, lengths, "max", ceil(fit.max_tokens));
    server_assume(
        server,
        "The metrics give only the mean of %s, so its distribution is taken to be lognormal "
        "with a sigma of %g.",
        key, ASSUMED_SIGMA);
}

/* ---- Arrivals ---- */

static void add_course(Server *server, const MeasuredTraffic *traffic, cJSON *workload,
                       cJSON *arrivals)
{
    Arena *arena = server->arena;
    const double requests = traffic->rate_per_s * traffic->duration_s;
    const double duration_s = traffic->duration_s * fmin(MAX_COURSE_REQUESTS / requests, 1);
    cJSON *ramp = json_add_array(arena, arrivals, "ramp");
    for (size_t i = 0; i < traffic->course_steps; i++) {
        cJSON *point = json_add_object(arena, ramp, NULL);
        json_add_number(
            arena, point, "at_s",
            rounded(arena, duration_s * ((double)i + 0.5) / (double)traffic->course_steps));
        json_add_number(arena, point, "factor", rounded(arena, traffic->course[i]));
    }
    json_add_number(arena, workload, "duration_s", rounded(arena, duration_s));
    if (duration_s < traffic->duration_s) {
        server_assume(server,
                      "The load's course over %.3g hours is played in %.3g minutes, at the "
                      "same rates, to keep replays quick.",
                      traffic->duration_s / 3600, duration_s / 60);
    }
}

cJSON *measured_workload(Server *server, const MeasuredTraffic *traffic, double context_tokens)
{
    Arena *arena = server->arena;
    if (traffic->prompt_tokens == NULL || traffic->output_tokens == NULL) {
        server_lacks(server,
                     "The lengths of requests: %s should have the counters of prompt and "
                     "generation tokens.",
                     traffic->source);
        return NULL;
    }
    const bool has_rate = traffic->rate_per_s > 0 && traffic->rate_per_s <= HIGHEST_RATE_PER_S;
    cJSON *workload = json_object(arena);
    json_add_integer(arena, workload, "schema", WORKLOAD_SCHEMA);
    json_add_string(arena, workload, "description", MEASURED_WORKLOAD_DESCRIPTION);
    cJSON *arrivals = has_rate ? json_add_object(arena, workload, "arrivals") : NULL;
    if (has_rate) {
        json_add_number(arena, arrivals, "rate", rounded(arena, traffic->rate_per_s));
    }
    if (has_rate && traffic->course_steps > 0) {
        add_course(server, traffic, workload, arrivals);
    } else {
        const double steady_s = fmax(
            STEADY_DURATION_S,
            STEADY_LATENCIES * json_number_at(server->measured, "histograms.latency_s.mean", 0));
        json_add_number(
            arena, workload, "count",
            round(fmin(fmax(traffic->rate_per_s * steady_s, MIN_REQUESTS), MAX_STEADY_REQUESTS)));
    }
    /* A prompt and its output are drawn apart, and should still fit the context together. */
    const double context = fmin(context_tokens, KVSIM_MAX_TOKENS);
    add_lengths(server, workload, "prompt_tokens", traffic->prompt_tokens,
                floor(context - json_number_at(traffic->output_tokens, "mean", 1)));
    add_lengths(server, workload, "output_tokens", traffic->output_tokens,
                floor(context - json_number_at(traffic->prompt_tokens, "mean", 1)));
    server_assume(server, "Requests arrive at random (Poisson), and a prompt's length says nothing "
                          "of its output's: metrics show neither bursts nor pairs.");
    return workload;
}

/* The upper edge of the bucket that holds the median; NaN without buckets. */
static double median_edge(const cJSON *histogram)
{
    double rest = 0;
    const cJSON *count = NULL;
    cJSON_ArrayForEach (count, json_at(histogram, "counts")) {
        rest += count->valuedouble / 2;
    }
    int bucket = 0;
    for (count = cJSON_GetArrayItem(json_at(histogram, "counts"), 0);
         count != NULL && (rest -= count->valuedouble) > 0; count = count->next) {
        bucket++;
    }
    return cJSON_GetNumberValue(cJSON_GetArrayItem(json_at(histogram, "le"), bucket));
}

/* Such waits come from peaks of load that the workload lacks, and a fit would take them for slow
 * steps. */
static bool ttft_is_mostly_queueing(const cJSON *histograms)
{
    const double mean_s = json_number_at(histograms, "ttft_s.mean", NAN);
    const double queue_s = json_number_at(histograms, "queue_delay_s.mean", NAN);
    return isnan(queue_s) ? mean_s > 2 * median_edge(json_at(histograms, "ttft_s"))
                          : queue_s > mean_s / 2;
}

const char *measured_point(Server *server)
{
    const cJSON *histograms = json_at(server->measured, "histograms");
    const char *per_token = json_at(histograms, "tpot_s") != NULL ? "tpot_s" : "itl_s";
    const char *const figures[] = {"ttft_s", per_token, "latency_s"};
    const bool queued =
        json_at(histograms, per_token) != NULL && ttft_is_mostly_queueing(histograms);
    if (queued) {
        notes_warn(&server->notes,
                   "Most of the server's mean TTFT of %.3g s was spent in its queue, so only the "
                   "time per token is used to calibrate. Replays may queue less: import a trace, "
                   "or scrape at the peak alone.",
                   json_number_at(histograms, "ttft_s.mean", NAN));
    }
    Text point = {.arena = server->arena};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        const double mean_s = json_number_at(json_at(histograms, figures[i]), "mean", 0);
        if (mean_s > 1e-9 && mean_s < 1e9 && (!queued || figures[i] == per_token)) {
            text_add(&point, "%s%s.mean=%.5g", point.length > 0 ? "," : "", figures[i], mean_s);
        }
    }
    return point.bytes;
}
