#include "analysis/studies/trace/charts.h"

#include <math.h>
#include <string.h>

#include "analysis/render/html/chart.h"
#include "analysis/render/html/metric_axes.h"
#include "analysis/render/values.h"

static TableCell trace_lead(Arena *arena, const cJSON *result)
{
    const double rate = json_number_at(result, "requests_per_s", NAN);
    const double reuse = json_number_at(result, "best_prefix_hit_rate", NAN);
    Text text = {.arena = arena};
    text_add(&text, "%s", show_counted(arena, json_number_at(result, "requests", NAN), "request"));
    if (!isnan(rate)) {
        text_add(&text, " over %s, at %s a second",
                 show_time(arena, json_number_at(result, "duration_s", NAN)),
                 show_number(arena, rate));
    }
    text_add(&text, ". The median prompt is %s, and the median output %s.",
             show_counted(arena, json_number_at(result, "prompt_tokens.p50", NAN), "token"),
             show_count_at(arena, result, "output_tokens.p50"));
    if (!isnan(reuse)) {
        text_add(&text, " A cache without limit would hit %s of the prompt tokens%s.",
                 show_share(arena, reuse),
                 json_number_at(result, "trace.assumed_hit_rate", 0) > 0 ? " (assumed)" : "");
    }
    return (TableCell){.text = text_string(&text), .style = STYLE_BOLD};
}

static void draw_lengths(Html *html, const cJSON *result)
{
    Chart chart = {.title = "Lengths",
                   .x = percentile_axis(html),
                   .y = {.title = "Tokens", .show = show_count, .may_be_log = true}};
    add_percentiles(html, chart_series(html, &chart, "prompt", "c0", DRAW_LINE_AND_DOTS),
                    json_at(result, "prompt_tokens"));
    add_percentiles(html, chart_series(html, &chart, "output", "c1 dashed", DRAW_LINE_AND_DOTS),
                    json_at(result, "output_tokens"));
    chart_finish(html, &chart);
}

static void draw_bursts(Html *html, const cJSON *result)
{
    Chart chart = {.title = "Bursts",
                   .x = {.title = "Window", .show = show_time, .may_be_log = true},
                   .y = {.title = "Requests a second", .show = show_number}};
    chart_points(html,
                 chart_series(html, &chart, "in the busiest window", "c0", DRAW_LINE_AND_DOTS),
                 json_at(result, "burstiness.peaks"), "window_s", "requests_per_s");
    chart_rule(html, &chart, "mean", json_number_at(result, "requests_per_s", NAN));
    chart_finish(html, &chart);
}

static void draw_cohorts(Html *html, const cJSON *cohort)
{
    while (cohort != NULL) {
        const char *field = json_string_at(cohort, "field", "");
        BarChart bars = {.title = text_format(html->arena, "Share of requests, by %s", field)};
        for (; cohort != NULL && strcmp(json_string_at(cohort, "field", ""), field) == 0;
             cohort = cohort->next) {
            const double share = json_number_at(cohort, "share", NAN);
            bars_add(html, &bars,
                     (ChartBar){.name = json_string_at(cohort, "value", ""),
                                .look = "c0",
                                .value = share,
                                .shown = show_share(html->arena, share)});
        }
        bars_finish(html, &bars);
    }
}

static void draw_trace(Html *html, const cJSON *result)
{
    html_open_section(html, "The traffic", "halves");
    draw_lengths(html, result);
    draw_bursts(html, result);
    draw_cohorts(html, cJSON_GetArrayItem(json_at(result, "cohorts"), 0));
    html_close_section(html);
}

const StudyPage trace_page = {
    .question = "What is this traffic like?", .charts = draw_trace, .lead = trace_lead};
