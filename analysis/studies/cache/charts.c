#include "analysis/studies/cache/charts.h"

#include <math.h>

#include "analysis/render/html/chart.h"

static TableCell cache_lead(Arena *arena, const cJSON *result)
{
    const double ceiling = json_number_at(result, "ceiling_hit_rate", 0);
    const double blocks = json_number_at(result, "working_set_blocks", NAN);
    const char *target = show_share(arena, json_number_at(result, "target_hit_rate", NAN));
    if (!(ceiling > 0)) {
        return (TableCell){.text = "The trace shows no reuse that a prefix cache could serve.",
                           .style = STYLE_WARNING};
    }
    const char *need = isnan(blocks)
                           ? text_format(arena, "No capacity reaches a hit rate of %s", target)
                           : text_format(arena, "LRU needs %s for a hit rate of %s",
                                         show_counted(arena, blocks, "block"), target);
    return (TableCell){.text = text_format(arena, "%s. A cache that never evicts would hit %s.",
                                           need, show_share(arena, ceiling)),
                       .style = isnan(blocks) ? STYLE_BAD : STYLE_BOLD};
}

/* LRU's whole curve, over the capacities that the policies were tried at. */
static void add_lru_curve(Html *html, Chart *chart, const cJSON *result)
{
    const cJSON *tried = json_at(cJSON_GetArrayItem(json_at(result, "curves"), 0), "points");
    const cJSON *point = NULL;
    double min = INFINITY;
    cJSON_ArrayForEach (point, tried) {
        min = fmin(min, json_number_at(point, "kv_blocks", NAN));
    }
    ChartSeries *series =
        chart_series(html, chart, "LRU at every capacity", "neutral thin", DRAW_LINE);
    const cJSON *points = json_at(result, "lru_curve");
    cJSON_ArrayForEach (point, points) {
        const double blocks = json_number_at(point, "kv_blocks", NAN);
        if (blocks >= min) {
            chart_point(
                html, series,
                (ChartPoint){.x = blocks, .y = json_number_at(point, "prefix_hit_rate", NAN)});
        }
    }
}

static void draw_cache(Html *html, const cJSON *result)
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

const StudyPage cache_page = {.question = "How large a cache does the traffic need?",
                              .charts = draw_cache,
                              .lead = cache_lead};
