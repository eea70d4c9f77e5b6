/* A run's timelines, one above the other on one time axis. Declared in charts.h. */
#include <math.h>

#include "analysis/common/run_facts.h"
#include "analysis/render/html/chart.h"
#include "analysis/studies/run/charts.h"
#include "sim/base/numbers.h"

static ChartAxis time_axis(const cJSON *runs)
{
    ChartAxis axis = {.title = "Simulated time", .show = show_time, .min = INFINITY};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const cJSON *times = json_at(run, "timeline.time_s");
        const cJSON *time = NULL;
        const double interval_s = json_number_at(run, "timeline.interval_s", 0);
        cJSON_ArrayForEach (time, times) {
            axis.min = fmin(axis.min, cJSON_GetNumberValue(time) - interval_s);
            axis.max = fmax(axis.max, cJSON_GetNumberValue(time));
        }
    }
    return axis;
}

/* Stacks it on `below`, unless that is NULL. Returns its highest value. */
static double add_gauge(Html *html, ChartSeries *series, const cJSON *run, const char *key,
                        const ChartSeries *below)
{
    const cJSON *timeline = json_at(run, "timeline");
    const cJSON *time = cJSON_GetArrayItem(json_at(timeline, "time_s"), 0);
    const cJSON *value = cJSON_GetArrayItem(json_at(timeline, key), 0);
    double highest = 0;
    for (size_t i = 0; time != NULL && value != NULL; time = time->next, value = value->next, i++) {
        ChartPoint point = {.x = cJSON_GetNumberValue(time), .y = cJSON_GetNumberValue(value)};
        if (below != NULL && i < below->points.count) {
            point.base = below->points.items[i].base + below->points.items[i].y;
        }
        chart_point(html, series, point);
        highest = fmax(highest, point.y);
    }
    return highest;
}

static ChartSeries *own_series(Html *html, Chart *chart, const cJSON *run, const char *name,
                               const char *shade, Drawing drawing)
{
    const char *colour = policy_look(html, policy_name_of(run));
    return chart_series(html, chart, name, text_format(html->arena, "%s %s", colour, shade),
                        drawing);
}

static Chart chart_of_blocks(const Html *html, const char *subject, const cJSON *run,
                             ChartAxis time)
{
    return (Chart){.title = text_format(html->arena, "%s under %s", subject, policy_name_of(run)),
                   .x = time,
                   .y = {.title = "Blocks", .show = show_count}};
}

static void draw_blocks(Html *html, const cJSON *run, ChartAxis time)
{
    static const char *const states[] = {"active", "reserved", "cached", "empty"};
    Chart chart = chart_of_blocks(html, "KV blocks", run, time);
    const ChartSeries *below = NULL;
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        ChartSeries *series = own_series(html, &chart, run, states[i], states[i], DRAW_AREA);
        add_gauge(html, series, run, text_format(html->arena, "%s_blocks", states[i]), below);
        below = series;
    }
    add_gauge(html, own_series(html, &chart, run, "active, at its peak", "thin", DRAW_LINE), run,
              "peak_active_blocks", NULL);
    chart_finish(html, &chart);
}

static void draw_forecast(Html *html, const cJSON *run, ChartAxis time)
{
    if (json_at(run, "timeline.forecast_blocks") == NULL) {
        return;
    }
    Chart chart = chart_of_blocks(html, "Forecast and actual demand", run, time);
    add_gauge(html, chart_series(html, &chart, "actual", "neutral", DRAW_LINE), run,
              "demand_blocks", NULL);
    add_gauge(html, own_series(html, &chart, run, "forecast", "dashed", DRAW_LINE), run,
              "forecast_blocks", NULL);
    chart_finish(html, &chart);
}

typedef struct {
    const char *title, *key, *unit;
    bool is_per_interval;
} GaugeChart;

static void draw_gauge(Html *html, const cJSON *runs, const GaugeChart *gauge, ChartAxis time)
{
    Chart chart = {
        .title = gauge->title, .x = time, .y = {.title = gauge->unit, .show = show_count}};
    const double interval_s =
        json_number_at(cJSON_GetArrayItem(runs, 0), "timeline.interval_s", NAN);
    if (gauge->is_per_interval) {
        chart.y.title = text_format(html->arena, "%s in each %s", gauge->unit,
                                    show_time(html->arena, interval_s));
    }
    double highest = 0;
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        ChartSeries *series = chart_policy_series(html, &chart, run, DRAW_LINE);
        const double own_s = json_number_at(run, "timeline.interval_s", NAN);
        highest = fmax(highest, add_gauge(html, series, run, gauge->key, NULL));
        if (gauge->is_per_interval && own_s != interval_s) {
            series->name = text_format(html->arena, "%s (in each %s)", series->name,
                                       show_time(html->arena, own_s));
        }
    }
    if (highest > 0) {
        chart_finish(html, &chart);
    } else if (!isnan(interval_s)) {
        html_add(html, "<p class=\"none\">%s: none at any time.</p>\n", gauge->title);
    }
}

static void draw_fleet_size(Html *html, const cJSON *runs, ChartAxis time)
{
    const cJSON *fleet = json_at(cJSON_GetArrayItem(runs, 0), "fleet");
    if (json_number_at(fleet, "started", 0) + json_number_at(fleet, "drained", 0) +
            json_number_at(fleet, "failed", 0) >
        0) {
        draw_gauge(html, runs, &(GaugeChart){"Replicas serving", "replicas", "Replicas", false},
                   time);
    }
}

/* The decoders' figure is what the prefillers' leaves of the fleet's. */
static void add_role(Html *html, ChartSeries *series, const cJSON *run, const char *key,
                     bool prefillers)
{
    const cJSON *time = cJSON_GetArrayItem(json_at(run, "timeline.time_s"), 0);
    const cJSON *all = cJSON_GetArrayItem(json_at(json_at(run, "timeline"), key), 0);
    const cJSON *own = cJSON_GetArrayItem(json_at(json_at(run, "prefill_timeline"), key), 0);
    for (; time != NULL && all != NULL && own != NULL;
         time = time->next, all = all->next, own = own->next) {
        const double value = cJSON_GetNumberValue(own);
        chart_point(html, series,
                    (ChartPoint){.x = cJSON_GetNumberValue(time),
                                 .y = prefillers ? value : cJSON_GetNumberValue(all) - value});
    }
}

static void draw_roles(Html *html, const cJSON *run, ChartAxis time)
{
    static const GaugeChart gauges[] = {{"Requests waiting", "waiting", "Requests", false},
                                        {"Active KV blocks", "active_blocks", "Blocks", false}};
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        Chart chart = {.title = text_format(html->arena, "%s on each side under %s",
                                            gauges[i].title, policy_name_of(run)),
                       .x = time,
                       .y = {.title = gauges[i].unit, .show = show_count}};
        add_role(html, own_series(html, &chart, run, "decoders", "", DRAW_LINE), run, gauges[i].key,
                 false);
        add_role(html, chart_series(html, &chart, "prefillers", "neutral dashed", DRAW_LINE), run,
                 gauges[i].key, true);
        chart_finish(html, &chart);
    }
}

void draw_timelines(Html *html, const cJSON *runs)
{
    static const GaugeChart gauges[] = {
        {"Queue depth", "peak_waiting", "Requests waiting, at the peak", false},
        {"Preemptions", "preemptions", "Preemptions", true},
        {"Rejections", "rejections", "Requests", true}};
    const ChartAxis time = time_axis(runs);
    const cJSON *run = NULL;
    html_open_section(html, "Timelines", "timelines");
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        draw_gauge(html, runs, &gauges[i], time);
    }
    draw_fleet_size(html, runs, time);
    cJSON_ArrayForEach (run, runs) {
        draw_roles(html, run, time);
        draw_blocks(html, run, time);
        draw_forecast(html, run, time);
    }
    html_close_section(html);
}
