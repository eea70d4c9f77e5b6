/* The findings and pictures of the studies that need no engine: cache and trace stats. Declared in
 * figures.h. */
#include <math.h>
#include <string.h>

#include "analysis/render/html/figures.h"

Cell cache_lead(Arena *arena, const cJSON *result)
{
    const double ceiling = json_number_at(result, "ceiling_hit_rate", 0);
    const double blocks = json_number_at(result, "working_set_blocks", NAN);
    const char *target = show_share(arena, json_number_at(result, "target_hit_rate", NAN));
    if (!(ceiling > 0)) {
        return (Cell){.text = "The trace shows no reuse that a prefix cache could serve.",
                      .style = STYLE_WARNING};
    }
    const char *need = isnan(blocks)
                           ? text_format(arena, "No capacity reaches a hit rate of %s", target)
                           : text_format(arena, "LRU needs %s for a hit rate of %s",
                                         show_counted(arena, blocks, "block"), target);
    return (Cell){.text = text_format(arena, "%s. A cache that never evicts would hit %s.", need,
                                      show_share(arena, ceiling)),
                  .style = isnan(blocks) ? STYLE_BAD : STYLE_BOLD};
}

/* LRU's whole curve, over the capacities that the policies were tried at. */
static void add_lru_curve(Html *html, Chart *chart, const cJSON *result)
{
    const cJSON *tried = json_at(cJSON_GetArrayItem(json_at(result, "curves"), 0), "points");
    const cJSON *point = NULL;
    double least = INFINITY;
    cJSON_ArrayForEach (point, tried) {
        least = fmin(least, json_number_at(point, "kv_blocks", NAN));
    }
    ChartSeries *series =
        chart_series(html, chart, "LRU at every capacity", "neutral thin", DRAW_LINE);
    const cJSON *points = json_at(result, "lru_curve");
    cJSON_ArrayForEach (point, points) {
        const double blocks = json_number_at(point, "kv_blocks", NAN);
        if (blocks >= least) {
            chart_point(
                html, series,
                (ChartPoint){.x = blocks, .y = json_number_at(point, "prefix_hit_rate", NAN)});
        }
    }
}

void draw_cache(Html *html, const cJSON *result)
{
    Chart chart = {.title = "Hit rate against capacity",
                   .x = {.title = "Capacity (blocks)", .show = show_count, .may_be_log = true},
                   .y = {.title = "Prefix hit rate", .show = show_share},
                   .is_scatter = true};
    add_lru_curve(html, &chart, result);
    const cJSON *curves = json_at(result, "curves");
    const cJSON *curve = NULL;
    cJSON_ArrayForEach (curve, curves) {
        chart_points(html, chart_policy_series(html, &chart, curve, DRAW_LINE_AND_DOTS),
                     json_at(curve, "points"), "kv_blocks", "prefix_hit_rate");
    }
    chart_rule(html, &chart, "ceiling, with no eviction",
               json_number_at(result, "ceiling_hit_rate", NAN));
    html_open_section(html, "What capacity buys", "halves tall");
    chart_finish(html, &chart);
    html_close_section(html);
}

Cell trace_lead(Arena *arena, const cJSON *result)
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
             show_count(arena, json_number_at(result, "output_tokens.p50", NAN)));
    if (!isnan(reuse)) {
        text_add(&text, " A cache without limit would hit %s of the prompt tokens%s.",
                 show_share(arena, reuse),
                 json_number_at(result, "trace.assumed_hit_rate", 0) > 0 ? " (assumed)" : "");
    }
    return (Cell){.text = text_string(&text), .style = STYLE_BOLD};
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
        Bars bars = {.title = text_format(html->arena, "Share of requests, by %s", field)};
        for (; cohort != NULL && strcmp(json_string_at(cohort, "field", ""), field) == 0;
             cohort = cohort->next) {
            const double share = json_number_at(cohort, "share", NAN);
            bars_add(html, &bars,
                     (Bar){.name = json_string_at(cohort, "value", ""),
                           .look = "c0",
                           .value = share,
                           .shown = show_share(html->arena, share)});
        }
        bars_finish(html, &bars);
    }
}

void draw_trace(Html *html, const cJSON *result)
{
    html_open_section(html, "The traffic", "halves");
    draw_lengths(html, result);
    draw_bursts(html, result);
    draw_cohorts(html, cJSON_GetArrayItem(json_at(result, "cohorts"), 0));
    html_close_section(html);
}
