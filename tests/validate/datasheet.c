/* The datasheet estimate: as shipped, and with each model family and then each GPU left out of the
 * fit of its constants. */
#include "tests/validate/datasheet.h"

#include <math.h>
#include <string.h>

#include "tests/validate/refit.h"

enum {
    BY_FAMILY,
    BY_GPU,
    SPLITS,
    MIN_ROWS_FOR_A_BAR = 40
};
static const char *const SPLIT_NAMES[SPLITS] = {"model family left out", "GPU left out"};

/* ---- Errors ---- */

typedef struct {
    VECTOR(double) tpot, ttft;
} Errors;

static void add_errors(Arena *arena, Errors *errors, const MeasuredPoint *point, Means simulated)
{
    VECTOR_PUSH(arena, &errors->tpot, fabs(simulated.tpot_s / point->measured.tpot_s - 1));
    VECTOR_PUSH(arena, &errors->ttft, fabs(simulated.ttft_s / point->measured.ttft_s - 1));
}

/* Over the rows whose cell in `column` is `value`, or all of them if that is NULL. */
static Errors errors_where(Arena *arena, const Points *points, const Means *simulated,
                           const char *column, const char *value)
{
    Errors errors = {0};
    for (size_t i = 0; i < points->count; i++) {
        const MeasuredPoint *point = &points->items[i];
        if (point->label == NULL && (column == NULL || cell_is(point->row, column, value))) {
            add_errors(arena, &errors, point, simulated[i]);
        }
    }
    return errors;
}

#define QUANTILE(vector, share) quantile_of((vector).items, (vector).count, share)

static void report_errors(Validation *validation, const char *check, double *errors, size_t count,
                          double max_median, double max_p90)
{
    const double median = quantile_of(errors, count, 0.5);
    const double p90 = quantile_of(errors, count, 0.9);
    const char *limit =
        max_p90 > 0 ? text_format(validation->arena, "%g%% / %g%%", 100 * max_median, 100 * max_p90)
                    : NULL;
    report(validation, check, limit, median <= max_median && p90 <= max_p90,
           "%.1f%% / %.1f%% of %zu", 100 * median, 100 * p90, count);
}

static void report_overall(Validation *validation, const Points *points, const Means *simulated,
                           const char *how)
{
    Arena *arena = validation->arena;
    const Errors all = errors_where(arena, points, simulated, NULL, NULL);
    Errors spread = {0};
    for (size_t i = 0; i < points->count; i++) {
        if (points->items[i].label == NULL && points->items[i].kind == KIND_SPREAD) {
            add_errors(arena, &spread, &points->items[i], simulated[i]);
        }
    }
    report_errors(validation, text_format(arena, "TPOT, %s: median / p90", how), all.tpot.items,
                  all.tpot.count, 0.10, 0.25);
    report_errors(validation, text_format(arena, "Client TTFT, %s", how), all.ttft.items,
                  all.ttft.count, 0.30, 0.85);
    report_errors(validation,
                  text_format(arena, "TPOT of disaggregated and data-parallel rows, %s", how),
                  spread.tpot.items, spread.tpot.count, 0.15, 0.35);
}

static void report_by(Validation *validation, const Points *points, const Means *simulated,
                      const char *column, const char *how)
{
    Arena *arena = validation->arena;
    Text text = {.arena = arena};
    double worst = 0;
    for (size_t i = 0; i < points->count; i++) {
        const char *value = cell_text(points->items[i].row, column);
        size_t first = 0;
        while (!cell_is(points->items[first].row, column, value)) {
            first++;
        }
        if (first == i && *value != '\0') {
            const Errors errors = errors_where(arena, points, simulated, column, value);
            worst = MAX(worst, QUANTILE(errors.tpot, 0.5));
            text_add(&text, "%s%s %.1f%%", i > 0 ? ", " : "", value,
                     100 * QUANTILE(errors.tpot, 0.5));
        }
    }
    report(validation, text_format(arena, "Median TPOT by %s, %s", column, how), "15%",
           worst <= 0.15, "%s", text_string(&text));
}

static void report_peer(Validation *validation, const Points *points, const Means *simulated,
                        const char *how)
{
    Arena *arena = validation->arena;
    Errors own = {0};
    Errors peer = {0};
    for (size_t i = 0; i < points->count; i++) {
        const MeasuredPoint *point = &points->items[i];
        if (!cell_is(point->row, "peer_tpot_ms", "")) {
            add_errors(arena, &own, point, simulated[i]);
            add_errors(arena, &peer, point,
                       (Means){cell_number(point->row, "peer_tpot_ms") / 1e3,
                               cell_number(point->row, "peer_ttft_ms") / 1e3});
        }
    }
    report(validation,
           text_format(arena, "Median TPOT and TTFT on aiconfigurator's %zu rows, %s",
                       own.tpot.count, how),
           text_format(arena, "its %.1f%%, %.1f%%", 100 * QUANTILE(peer.tpot, 0.5),
                       100 * QUANTILE(peer.ttft, 0.5)),
           QUANTILE(own.tpot, 0.5) < QUANTILE(peer.tpot, 0.5) &&
               QUANTILE(own.ttft, 0.5) < QUANTILE(peer.ttft, 0.5),
           "%.1f%%, %.1f%%", 100 * QUANTILE(own.tpot, 0.5), 100 * QUANTILE(own.ttft, 0.5));
}

static void report_coverage(Validation *validation, const Points *points, const Means *simulated,
                            const char *how)
{
    Means within = {0};
    double rows = 0;
    for (size_t i = 0; i < points->count; i++) {
        const MeasuredPoint *point = &points->items[i];
        if (point->label == NULL) {
            rows++;
            within.tpot_s +=
                fabs(simulated[i].tpot_s / point->measured.tpot_s - 1) <= point->stated.tpot;
            within.ttft_s +=
                fabs(simulated[i].ttft_s / point->measured.ttft_s - 1) <= point->stated.ttft;
        }
    }
    report(validation,
           text_format(validation->arena, "Rows within the stated error of TPOT and TTFT, %s", how),
           "75 to 90%",
           MIN(within.tpot_s, within.ttft_s) >= 0.75 * rows &&
               MAX(within.tpot_s, within.ttft_s) <= 0.9 * rows,
           "%.0f%%, %.0f%%", 100 * within.tpot_s / rows, 100 * within.ttft_s / rows);
}

static void report_timed_runs(Validation *validation, const Points *points, const Means *simulated,
                              const char *how, bool judged)
{
    Text text = {.arena = validation->arena};
    double worst = 0;
    for (size_t i = 0; i < points->count; i++) {
        const MeasuredPoint *point = &points->items[i];
        if (point->label != NULL) {
            const double error = simulated[i].tpot_s / point->measured.tpot_s - 1;
            worst = MAX(worst, fabs(error));
            text_add(&text, "%s%s %+.1f%%", text.length > 0 ? "; " : "", point->label, 100 * error);
        }
    }
    report(validation, text_format(validation->arena, "Mean TPOT of the timed runs, %s", how),
           judged ? "10% on each" : NULL, worst <= 0.1, "%s", text_string(&text));
}

/* ---- Cross-validation ---- */

static const char *fold_of(const MeasuredPoint *point, int split)
{
    return split == BY_FAMILY ? point->family : point->gpu;
}

static Efficiency fit_without(const Validation *validation, const Points *points, int split,
                              const char *fold)
{
    PointSet kept = {0};
    for (size_t i = 0; i < points->count; i++) {
        if (strcmp(fold_of(&points->items[i], split), fold) != 0) {
            VECTOR_PUSH(validation->arena, &kept, &points->items[i]);
        }
    }
    return refit_efficiency(validation, &kept);
}

/* Replays each point under constants that were fitted without its fold. */
static Means *replay_left_out(const Validation *validation, const Points *points, int split)
{
    const Constants **constants = ARENA_ARRAY(validation->arena, const Constants *, points->count);
    for (size_t i = 0; i < points->count; i++) {
        if (constants[i] != NULL) {
            continue;
        }
        const char *fold = fold_of(&points->items[i], split);
        Constants *fitted = ARENA_NEW(validation->arena, Constants);
        fitted->efficiency = fit_without(validation, points, split, fold);
        for (size_t other = i; other < points->count; other++) {
            constants[other] = strcmp(fold_of(&points->items[other], split), fold) == 0
                                   ? fitted
                                   : constants[other];
        }
    }
    return points_replay(validation, points, constants);
}

/* ---- What the program ships ---- */

static ErrorBar bar_of(Arena *arena, const Points *points, Means *const *left_out, Runtime runtime,
                       DeploymentKind kind)
{
    Errors errors = {0};
    for (size_t i = 0; i < points->count * SPLITS; i++) {
        const MeasuredPoint *point = &points->items[i / SPLITS];
        if (point->label == NULL && point->kind == kind && point->operators[0].runtime == runtime) {
            add_errors(arena, &errors, point, left_out[i % SPLITS][i / SPLITS]);
        }
    }
    if (errors.tpot.count / SPLITS < MIN_ROWS_FOR_A_BAR) {
        return (ErrorBar){0};
    }
    return (ErrorBar){QUANTILE(errors.tpot, ERROR_BAR_COVERAGE),
                      QUANTILE(errors.ttft, ERROR_BAR_COVERAGE)};
}

static void renew_error_bars(Validation *validation, const Points *points, Means *const *left_out)
{
    FILE *file = open_output(validation, "error_bars.inc");
    fputs("/* Written by `make validate`: a row for each Runtime, and a bar for each "
          "DeploymentKind. */\n",
          file);
    double furthest = 0;
    for (Runtime runtime = RUNTIME_VLLM; runtime < RUNTIME_COUNT; runtime++) {
        for (DeploymentKind kind = KIND_DENSE; kind < KIND_COUNT; kind++) {
            const ErrorBar bar = bar_of(validation->arena, points, left_out, runtime, kind);
            fprintf(file, "%s{%.2f, %.2f}", kind == KIND_DENSE ? "{" : ", ", bar.tpot, bar.ttft);
            furthest = MAX(furthest, fabs(bar.tpot - MEASURED_ERRORS[runtime][kind].tpot));
        }
        fprintf(file, "}, /* %s */\n", runtime_name(runtime));
    }
    fclose(file);
    report(validation, "The shipped TPOT error bars against these", "within 3 points",
           furthest <= 0.03, "%.1f points", 100 * furthest);
}

static void renew_constants(Validation *validation, const Points *points)
{
    const Efficiency fitted = fit_without(validation, points, BY_GPU, "");
    FILE *file = open_output(validation, "efficiency.inc");
    const double furthest = print_efficiency(file, &fitted);
    fclose(file);
    report(validation, "The shipped constants against a refit", "within half a prior's deviation",
           furthest <= 0.5, "%.2f", furthest);
}

static void write_replays(const Validation *validation, const Points *points,
                          Means *const *left_out)
{
    FILE *file = open_output(validation, "endpoints.csv");
    fputs("id,tpot_s,ttft_s,family_out_tpot_s,family_out_ttft_s,gpu_out_tpot_s,gpu_out_ttft_s\n",
          file);
    for (size_t i = 0; i < points->count; i++) {
        const MeasuredPoint *point = &points->items[i];
        if (point->label == NULL) {
            fprintf(file, "%s,%g,%g,%g,%g,%g,%g\n", cell_text(point->row, "id"),
                    point->shipped.tpot_s, point->shipped.ttft_s, left_out[BY_FAMILY][i].tpot_s,
                    left_out[BY_FAMILY][i].ttft_s, left_out[BY_GPU][i].tpot_s,
                    left_out[BY_GPU][i].ttft_s);
        }
    }
    fclose(file);
}

/* The profiles are factors on the estimate, so they go stale if that changes. */
static void report_shipped_profiles(Validation *validation, const Points *points)
{
    Arena *arena = validation->arena;
    const Constants **constants = ARENA_ARRAY(arena, const Constants *, points->count);
    for (size_t i = 0; i < points->count; i++) {
        const MeasuredPoint *point = &points->items[i];
        Constants *given = ARENA_NEW(arena, Constants);
        *given = (Constants){FITTED_EFFICIENCY, measured_find(&point->subject)};
        const bool applies =
            given->profile != NULL && !point->load.disaggregated && point->weight == 1 &&
            strstr(given->profile->engine_version, cell_text(point->row, "engine_version")) != NULL;
        constants[i] = applies ? given : NULL;
    }
    const Means *simulated = points_replay(validation, points, constants);
    Errors errors = {0};
    for (size_t i = 0; i < points->count; i++) {
        if (constants[i] != NULL) {
            add_errors(arena, &errors, &points->items[i], simulated[i]);
        }
    }
    report_errors(validation, "TPOT with --profile measured, as shipped", errors.tpot.items,
                  errors.tpot.count, 0.04, 0.15);
}

void check_shipped_estimate(Validation *validation, const Points *points)
{
    Means *shipped = ARENA_ARRAY(validation->arena, Means, points->count);
    for (size_t i = 0; i < points->count; i++) {
        shipped[i] = points->items[i].shipped;
    }
    report_overall(validation, points, shipped, "as shipped");
    report_coverage(validation, points, shipped, "as shipped");
    report_peer(validation, points, shipped, "as shipped");
    report_timed_runs(validation, points, shipped, "as shipped", true);
    report_shipped_profiles(validation, points);
}

void check_left_out(Validation *validation, const Points *points)
{
    renew_constants(validation, points);
    Means *left_out[SPLITS];
    for (int split = 0; split < SPLITS; split++) {
        const char *how = SPLIT_NAMES[split];
        left_out[split] = replay_left_out(validation, points, split);
        report_overall(validation, points, left_out[split], how);
        report_by(validation, points, left_out[split], "engine", how);
        report_by(validation, points, left_out[split], "model_class", how);
        report_coverage(validation, points, left_out[split], how);
        report_peer(validation, points, left_out[split], how);
        report_timed_runs(validation, points, left_out[split], how, false);
    }
    renew_error_bars(validation, points, left_out);
    write_replays(validation, points, left_out);
    draw_agreement(validation, points, left_out[BY_FAMILY]);
}
