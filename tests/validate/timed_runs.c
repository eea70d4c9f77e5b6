/* The runs that were timed request by request: calibrated on the first half, and judged on the
 * second. */
#include <math.h>
#include <string.h>

#include "tests/validate/validation.h"

static double error_of(const cJSON *result, const char *figure)
{
    return figure_of(result, figure, "error");
}

static void report_statistic(Validation *validation, const TimedRun *run, const cJSON *result,
                             const char *statistic, double target)
{
    static const char *const metrics[] = {"ttft_s", "tpot_s", "latency_s"};
    Arena *arena = validation->arena;
    double errors[COUNT_OF(metrics)];
    bool met = true;
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        errors[i] = error_of(result, text_format(arena, "%s.%s", metrics[i], statistic));
        met &= fabs(errors[i]) <= target;
    }
    report(validation,
           text_format(arena, "%s, calibrated: %s TTFT, TPOT, latency", run->label, statistic),
           text_format(arena, "within %g%%", 100 * target), met, "%+.2f%%, %+.2f%%, %+.2f%%",
           100 * errors[0], 100 * errors[1], 100 * errors[2]);
}

/* Walks the measured rows, one for each second, beside the replay. */
typedef struct {
    const cJSON *row;
    double rows;
    double running, waiting, kv_points; /* sums of absolute differences */
    double measured_running, measured_waiting;
} Series;

static int64_t compare_sample(void *context, const KvsimSample *sample)
{
    Series *series = context;
    const cJSON *row = series->row;
    if (row != NULL && sample->time_ns >= s_to_ns(cell_number(row, "t"))) {
        const KvsimGauges *gauges = &sample->replicas[0];
        const int64_t pool = gauges->active_blocks + gauges->reserved_blocks +
                             gauges->cached_blocks + gauges->empty_blocks;
        series->rows++;
        series->running += fabs((double)gauges->running - cell_number(row, "running"));
        series->waiting += fabs((double)gauges->waiting - cell_number(row, "waiting"));
        series->kv_points += fabs(100 * (double)gauges->active_blocks / (double)pool -
                                  cell_number(row, "kv_cache_pct"));
        series->measured_running += cell_number(row, "running");
        series->measured_waiting += cell_number(row, "waiting");
        series->row = row->next;
    }
    return series->row != NULL ? s_to_ns(cell_number(series->row, "t")) : KVSIM_MAX_TIME_NS;
}

static void report_time_series(Validation *validation, const TimedRun *run,
                               const Scenario *scenario)
{
    Series series = {
        .row = read_rows(validation, text_format(validation->arena, "%s.timeseries.csv", run->file))
                   ->child};
    const KvsimObserver observer = {.context = &series, .sample = compare_sample};
    replay_with(validation, scenario, &observer);
    const double rows = series.rows;
    report(validation,
           text_format(validation->arena, "%s, calibrated: mean absolute error each second",
                       run->label),
           NULL, true, "running %.1f of %.0f, waiting %.1f of %.0f, KV usage %.1f points",
           series.running / rows, series.measured_running / rows, series.waiting / rows,
           series.measured_waiting / rows, series.kv_points / rows);
}

void check_timed_runs(Validation *validation)
{
    for (size_t i = 0; i < TIMED_RUNS; i++) {
        const TimedRun *run = &timed_runs[i];
        Scenario *first_half = timed_run_scenario(validation, CALIBRATE_OPTIONS, run);
        set_option(first_half, "rows", text_format(validation->arena, ":%d", run->requests / 2));
        Scenario *second_half = timed_run_scenario(validation, VALIDATE_OPTIONS, run);
        set_option(second_half, "rows", text_format(validation->arena, "%d:", run->requests / 2));
        set_option(second_half, "profile", calibrate_on(validation, first_half));
        const cJSON *result = run_study_on(validation, validate_study, second_half);
        if (!run->strict) {
            const double latency = error_of(result, "latency_s.mean");
            report(validation,
                   text_format(validation->arena, "%s, calibrated: mean latency", run->label),
                   "within 2%", fabs(latency) <= 0.02, "%+.2f%%", 100 * latency);
            continue;
        }
        report_statistic(validation, run, result, "mean", 0.01);
        report_statistic(validation, run, result, "p95", 0.02);
        const double per_request = error_of(result, "latency_s.per_request");
        report(
            validation,
            text_format(validation->arena, "%s, calibrated: latency of each request", run->label),
            "under 1%", per_request < 0.01, "%.2f%%", 100 * per_request);
        if (strcmp(run->gpu, "rtx-4090") == 0) {
            report_time_series(validation, run, second_half);
        }
    }
}
