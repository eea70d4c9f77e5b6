#include "analysis/studies/sweep/charts.h"

#include <math.h>
#include <string.h>

#include "analysis/render/html/chart.h"
#include "analysis/render/html/metric_axes.h"
#include "analysis/render/values.h"
#include "analysis/studies/sweep/report.h"
#include "scenarios/fleet/slo.h"

enum {
    MAX_CURVE_CHARTS = 12
};

typedef struct {
    Html *html;
    const cJSON *result;
    VECTOR(const cJSON *) points;
    const char *axis, *metric;
    ChartAxis y;
    bool has_one_policy;
} SweepView;

static const cJSON *point_at(const SweepView *view, const cJSON *index)
{
    const double place = cJSON_GetNumberValue(index);
    return place >= 0 && place < (double)view->points.count ? view->points.items[(size_t)place]
                                                            : NULL;
}

static const cJSON *annotation_of(const cJSON *point, const cJSON *curve)
{
    const cJSON *annotation = cJSON_GetArrayItem(json_at(point, "marks"), 0);
    while (annotation != NULL && strcmp(json_string_at(annotation, "policy", ""),
                                        json_string_at(curve, "policy", "")) != 0) {
        annotation = annotation->next;
    }
    return annotation;
}

static const char *show_setting(Arena *arena, double value)
{
    return text_format(arena, "%.12g", value);
}

static ChartAxis setting_axis(const char *key)
{
    const Option *option = option_find(key);
    const OptionType type = option != NULL ? option->type : OPTION_NUMBER;
    return (ChartAxis){.title = key,
                       .may_be_log = true,
                       .show = type == OPTION_INTEGER ? show_count
                               : type == OPTION_BYTES ? show_bytes
                               : type == OPTION_TIME  ? show_time
                               : type == OPTION_SHARE ? show_share
                                                      : show_setting};
}

static void add_objective(const SweepView *view, Chart *chart)
{
    const cJSON *run = NULL;
    for (size_t i = 0; i < view->points.count && run == NULL; i++) {
        run = cJSON_GetArrayItem(json_at(view->points.items[i], "runs"), 0);
    }
    const cJSON *objectives = json_at(run, "slo");
    const cJSON *objective = NULL;
    cJSON_ArrayForEach (objective, objectives) {
        Slo slo;
        if (slo_parse(view->html->arena, json_string_at(objective, "objective", ""), &slo,
                      &(KvsimError){0}) &&
            strcmp(slo.path, view->metric) == 0) {
            chart_rule(view->html, chart, "SLO", slo.limit);
        }
    }
}

/* Under one policy the colours are free to tell the other settings apart. */
static void add_curve(const SweepView *view, Chart *chart, const cJSON *curve)
{
    Html *html = view->html;
    const char *fixed = show_values(html->arena, json_at(curve, "values"));
    ChartSeries *series =
        view->has_one_policy && *fixed != '\0'
            ? chart_series(html, chart, fixed, colour_look(html, chart->series.count),
                           DRAW_LINE_AND_DOTS)
            : chart_policy_series(html, chart, curve, DRAW_LINE_AND_DOTS);
    const cJSON *indexes = json_at(curve, "points");
    const cJSON *index = NULL;
    cJSON_ArrayForEach (index, indexes) {
        const cJSON *point = point_at(view, index);
        const cJSON *annotation = annotation_of(point, curve);
        chart_point(
            html, series,
            (ChartPoint){
                .x = json_number_at(json_at(point, "values"), view->axis, NAN),
                .y = json_number_at(annotation, "figure", NAN),
                .note =
                    cJSON_IsTrue(json_at(annotation, "loses_requests")) ? "loses requests" : NULL,
                .label =
                    cJSON_IsTrue(json_at(annotation, "knee"))
                        ? text_format(html->arena, "knee at %s",
                                      show_value(html->arena, view->axis,
                                                 json_at(json_at(point, "values"), view->axis)))
                        : NULL});
    }
}

/* Draws `first` and the later curves that belong with it, and marks them as drawn. */
static void draw_curves_like(const SweepView *view, const cJSON *first, bool *drawn)
{
    Arena *arena = view->html->arena;
    const char *fixed = view->has_one_policy ? "" : show_values(arena, json_at(first, "values"));
    Chart chart = {.title = text_format(arena, "%s against %s%s%s", view->y.title, view->axis,
                                        *fixed != '\0' ? ", at " : "", fixed),
                   .x = setting_axis(view->axis),
                   .y = view->y};
    for (const cJSON *curve = first; curve != NULL && chart.series.count < COLOURS;
         curve = curve->next, drawn++) {
        if (!*drawn && (view->has_one_policy ||
                        strcmp(show_values(arena, json_at(curve, "values")), fixed) == 0)) {
            add_curve(view, &chart, curve);
            *drawn = true;
        }
    }
    add_objective(view, &chart);
    chart_finish(view->html, &chart);
}

static void draw_curves(SweepView *view, const cJSON *curves)
{
    const char *policy = json_string_at(curves->child, "policy", "");
    const cJSON *curve = NULL;
    view->has_one_policy = true;
    cJSON_ArrayForEach (curve, curves) {
        view->has_one_policy &= strcmp(json_string_at(curve, "policy", ""), policy) == 0;
    }
    bool *drawn = ARENA_ARRAY(view->html->arena, bool, cJSON_GetArraySize(curves));
    size_t charts = 0;
    for (curve = curves->child; curve != NULL; curve = curve->next, drawn++) {
        if (!*drawn && charts++ < MAX_CURVE_CHARTS) {
            draw_curves_like(view, curve, drawn);
        }
    }
    view->html->abridged |= charts > MAX_CURVE_CHARTS;
}

/* Where no setting is a number, or the result is one shard. */
static void draw_points(const SweepView *view)
{
    Html *html = view->html;
    BarChart bars = {.title = text_format(html->arena, "%s at each point", view->y.title)};
    for (SweepRow row = {.result = view->result}; sweep_next_row(&row);) {
        const char *policy = json_string_at(row.run, "policy", NULL);
        const double figure = json_number_at(row.run, view->metric, NAN);
        if (policy != NULL) {
            bars_add(html, &bars,
                     (ChartBar){.name = text_format(
                                    html->arena, "%s, %s",
                                    show_values(html->arena, json_at(row.point, "values")), policy),
                                .look = policy_look(html, policy),
                                .value = figure,
                                .shown = view->y.show(html->arena, figure)});
        }
    }
    bars_finish(html, &bars);
}

static ChartPoint priced(const SweepView *view, const cJSON *point, const cJSON *annotation)
{
    return (ChartPoint){.x = json_number_at(annotation, "cost", NAN),
                        .y = json_number_at(annotation, "figure", NAN),
                        .note = show_values(view->html->arena, json_at(point, "values"))};
}

static void draw_frontiers(const SweepView *view)
{
    Html *html = view->html;
    Chart chart = {.title = "The frontier of cost and service",
                   .y = view->y,
                   .is_scatter = true,
                   .x = {.title = sweep_is_priced(view->result)
                                      ? "Price of a million output tokens"
                                      : "GPU-hours for a million output tokens",
                         .show = sweep_is_priced(view->result) ? show_money : show_number,
                         .may_be_log = true}};
    ChartSeries *rest = chart_series(html, &chart, "off the frontier", "neutral", DRAW_DOTS);
    for (SweepRow row = {.result = view->result}; sweep_next_row(&row);) {
        if (cJSON_IsFalse(json_at(row.annotation, "frontier"))) {
            chart_point(html, rest, priced(view, row.point, row.annotation));
        }
    }
    const cJSON *frontiers = json_at(view->result, "frontiers");
    const cJSON *frontier = NULL;
    cJSON_ArrayForEach (frontier, frontiers) {
        ChartSeries *series = chart_policy_series(html, &chart, frontier, DRAW_LINE_AND_DOTS);
        const char *fixed = show_values(html->arena, json_at(frontier, "values"));
        series->name =
            text_format(html->arena, "%s%s%s", series->name, *fixed != '\0' ? ", " : "", fixed);
        const cJSON *indexes = json_at(frontier, "points");
        const cJSON *index = NULL;
        cJSON_ArrayForEach (index, indexes) {
            const cJSON *point = point_at(view, index);
            chart_point(html, series, priced(view, point, annotation_of(point, frontier)));
        }
    }
    add_objective(view, &chart);
    chart_finish(html, &chart);
}

static void draw_sweep(Html *html, const cJSON *result)
{
    const char *metric = json_string_at(result, "config.metric", "");
    SweepView view = {.html = html,
                      .result = result,
                      .axis = json_string_at(result, "axis", NULL),
                      .metric = metric,
                      .y = metric_axis(html, metric)};
    const cJSON *points = json_at(result, "points");
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        VECTOR_PUSH(html->arena, &view.points, point);
    }
    const cJSON *curves = json_at(result, "curves");
    html_open_section(html, "The sweep", "halves tall");
    if (view.axis != NULL && curves != NULL && curves->child != NULL) {
        draw_curves(&view, curves);
    } else {
        draw_points(&view);
    }
    draw_frontiers(&view);
    html_close_section(html);
}

const StudyPage sweep_page = {.question = "Which settings pay?", .charts = draw_sweep};
