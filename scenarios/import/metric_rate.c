#include "scenarios/import/metric_rate.h"

#include <math.h>

/* A file's time is only that of its scrape until the file is copied, so it is held against the
 * requests in flight, which are a rough measure themselves. */
static const double MAX_RATIO_TO_LITTLE = 3;
static const double MIN_IN_FLIGHT_TO_JUDGE = 3;
static const double MIN_FILE_INTERVAL_S = 2;
/* Copies are seldom made this far apart, and the load at two moments may well be unusual. */
static const double MIN_LIKELY_INTERVAL_S = 60, MAX_LIKELY_INTERVAL_S = 4 * 3600;
/* Fewer in a step would show chance as a change of load. */
static const double MIN_REQUESTS_PER_STEP = 200;

static const MetricQuery REQUESTS = {.names = METRIC_REQUESTS};

/* Each target's requests over its own time, by timestamps or by the times of the files. */
static double rate_by_clock(const MetricWindow *window, bool of_files)
{
    const Metrics *metrics = window->metrics;
    double rate_per_s = 0;
    const MetricMatches found = metric_select(window, REQUESTS);
    for (size_t i = 0; i < found.count; i++) {
        const TargetWindow *target = &window->targets[found.items[i]->target];
        const Scrape *first = &metrics->scrapes.items[target->first.scrape];
        const Scrape *last = &metrics->scrapes.items[target->last.scrape];
        const double from_s = window->since_start
                                  ? metrics->targets.items[found.items[i]->target].started_s
                                  : (of_files ? first->modified_s : target->first.time_s);
        const double time_s = (of_files ? last->modified_s : target->last.time_s) - from_s;
        const double requests = metric_series_increase(window, found.items[i]);
        if (requests > 0 && !(time_s > (of_files ? MIN_FILE_INTERVAL_S : 0))) {
            return NAN;
        }
        rate_per_s += requests > 0 ? requests / time_s : 0;
    }
    return rate_per_s;
}

/* Pods come and go in a range query, so its requests are spread over its whole time. */
static double measure_course(const MetricWindow *window, MeasuredTraffic *traffic)
{
    const MetricMatches found = metric_select(window, REQUESTS);
    double from_s = INFINITY;
    double until_s = -INFINITY;
    size_t points = 0;
    for (size_t i = 0; i < found.count; i++) {
        const MetricSeries *series = found.items[i];
        from_s = fmin(from_s, series->points.items[0].time_s);
        until_s = fmax(until_s, series->points.items[series->points.count - 1].time_s);
        points = MAX(points, series->points.count);
    }
    if (points < 3 || !(until_s > from_s)) {
        return NAN;
    }
    const size_t steps = (size_t)fmax(fmin((double)MIN(points - 1, (size_t)LOAD_COURSE_STEPS),
                                           traffic->requests / MIN_REQUESTS_PER_STEP),
                                      1);
    const double step_s = (until_s - from_s) / (double)steps;
    for (size_t i = 0; i < found.count; i++) {
        for (size_t k = 1; k < found.items[i]->points.count; k++) {
            const MetricPoint *point = &found.items[i]->points.items[k];
            const double requests =
                point->value - (point->value < point[-1].value ? 0 : point[-1].value);
            const double start = (point[-1].time_s - from_s) / step_s;
            const double end = (point->time_s - from_s) / step_s;
            for (size_t step = (size_t)start; step < steps && (double)step < end && end > start;
                 step++) {
                const double share =
                    (fmin(end, (double)step + 1) - fmax(start, (double)step)) / (end - start);
                traffic->course[step] += share * requests * (double)steps / traffic->requests;
            }
        }
    }
    traffic->course_steps = steps > 1 ? steps : 0;
    return traffic->requests / (until_s - from_s);
}

/* An engine that always has requests is always stepping, and the gap between tokens is a step. */
static double rate_by_steps(const MetricWindow *window, double requests)
{
    const MetricQuery running = {.names = "num_requests_running"};
    const MetricQuery steps = {.names = "iteration_tokens_total_count"};
    const double step_s = json_number_at(
        metric_histogram(
            window,
            (MetricQuery){.names = "inter_token_latency_seconds time_per_output_token_seconds"}),
        "mean", NAN);
    const double steps_of_each =
        metric_increase(window, steps) / (double)metric_select(window, steps).count;
    return !window->since_start && metric_gauge_mean(window, running) >= MIN_IN_FLIGHT_TO_JUDGE &&
                   steps_of_each > 0
               ? requests / (steps_of_each * step_s)
               : NAN;
}

static double rate_without_timestamps(Server *server, const MetricWindow *window, double requests)
{
    const double in_flight =
        metric_gauge_sum(window, (MetricQuery){.names = "num_requests_running num_running_reqs"}) +
        fmax(
            metric_gauge_sum(window, (MetricQuery){.names = "num_requests_waiting num_queue_reqs"}),
            0);
    const double latency_s = json_number_at(
        metric_histogram(window, (MetricQuery){.names = "e2e_request_latency_seconds"}), "mean",
        NAN);
    const double by_little = in_flight > 0 && latency_s > 0 ? in_flight / latency_s : NAN;
    const double by_files = rate_by_clock(window, true);
    const bool contradicted = fabs(log(by_files / by_little)) > log(MAX_RATIO_TO_LITTLE) &&
                              fmax(in_flight, by_files * latency_s) >= MIN_IN_FLIGHT_TO_JUDGE;
    const char *span = window->since_start ? "the server's uptime" : "the time between the scrapes";
    const bool is_likely = !window->since_start && requests / by_files >= MIN_LIKELY_INTERVAL_S &&
                           requests / by_files <= MAX_LIKELY_INTERVAL_S;
    if (contradicted) {
        notes_warn(&server->notes,
                   "The times of the files give %.3g requests a second, but the requests in flight "
                   "suggest %.3g. %s; --interval settles it.",
                   by_files, by_little,
                   is_likely ? "The first is used" : "The files are taken to be copies");
    }
    if (by_files > 0 && (!contradicted || is_likely)) {
        server_assume(server,
                      "The metrics have no timestamps, so %s is taken from when the files were "
                      "written: %.0f s. If they were copied since, give --interval.",
                      span, requests / by_files);
        return by_files;
    }
    const double by_steps = rate_by_steps(window, requests);
    if (by_steps > 0 && isfinite(by_steps)) {
        notes_warn(&server->notes,
                   "Nothing says when the metrics were scraped, so %s is estimated from the "
                   "engine's steps: %.0f s. Give it with --interval.",
                   span, requests / by_steps);
        return by_steps;
    }
    if (by_little > 0) {
        notes_warn(
            &server->notes,
            "Nothing says when the metrics were scraped, so the rate is a rough estimate: "
            "%.0f requests in flight over a mean latency of %.3g s. Give %s with --interval.",
            in_flight, latency_s, span);
        return by_little;
    }
    server_lacks(server, "The rate of requests: give %s with --interval.", span);
    return NAN;
}

void metric_rate_measure(Server *server, const MetricWindow *window, double interval_s,
                         MeasuredTraffic *traffic)
{
    double rate_per_s = window->has_times ? measure_course(window, traffic) : NAN;
    if (interval_s > 0) {
        rate_per_s = traffic->requests / interval_s;
    } else if (window->has_times && isnan(rate_per_s)) {
        rate_per_s = rate_by_clock(window, false);
    }
    traffic->rate_per_s =
        isnan(rate_per_s) ? rate_without_timestamps(server, window, traffic->requests) : rate_per_s;
    traffic->duration_s = traffic->requests / traffic->rate_per_s;
    if (window->since_start) {
        server_assume(server, "With one scrape, the traffic is the mean since the server started, "
                              "idle hours included.");
    }
    if (window->was_reset) {
        notes_warn(&server->notes, "A counter in the metrics falls, so a server restarted. What it "
                                   "served between the scrape before and the restart is missing.");
    }
}
