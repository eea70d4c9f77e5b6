#include "analysis/studies/tiers/charts.h"

#include <math.h>
#include <string.h>

#include "analysis/render/html/chart.h"
#include "scenarios/fleet/tiers.h"
#include "sim/base/numbers.h"

static void draw_stacks(Html *html, const cJSON *result, Chart *chart, const char *x_path)
{
    const cJSON *stacks = json_at(result, "stacks");
    const cJSON *stack = NULL;
    chart->y = (ChartAxis){.title = "Prefix hit rate", .show = show_share};
    chart->is_scatter = true;
    cJSON_ArrayForEach (stack, stacks) {
        ChartSeries *series =
            chart_series(html, chart, json_string_at(stack, "name", "?"),
                         colour_look(html, chart->series.count), DRAW_LINE_AND_DOTS);
        const cJSON *points = json_at(stack, "points");
        const cJSON *point = NULL;
        cJSON_ArrayForEach (point, points) {
            const bool is_chosen =
                cJSON_Compare(json_at(point, "tier"), json_at(result, "recommended.tier"), true);
            chart_point(
                html, series,
                (ChartPoint){.x = json_number_at(point, x_path, NAN),
                             .y = json_number_at(point, "prefix_hit_rate", NAN),
                             .note = text_format(
                                 html->arena, "p95 TTFT %s",
                                 show_time(html->arena, json_number_at(point, "ttft_p95_s", NAN))),
                             .label = is_chosen ? "chosen" : NULL});
        }
    }
    chart_rule(html, chart, "target", json_number_at(result, "target_hit_rate", NAN));
    chart_rule(html, chart, "GPUs alone", json_number_at(result, "baseline.prefix_hit_rate", NAN));
    chart_finish(html, chart);
}

static void draw_what_if(Html *html, const cJSON *cases, const char *title, const char *key,
                         ChartAxis y)
{
    static const Portion sides[] = {{"GPUs alone", "alone", "c0"},
                                    {"with DRAM", "with_dram", "c1"}};
    Chart chart = {.title = title, .x = {.title = "Reuse, made up", .show = show_share}, .y = y};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        chart_points(
            html, chart_series(html, &chart, sides[i].name, sides[i].look, DRAW_LINE_AND_DOTS),
            cases, "assumed_hit_rate", text_format(html->arena, "%s.%s", sides[i].path, key));
    }
    chart_finish(html, &chart);
}

static void draw_tiers(Html *html, const cJSON *result)
{
    static const Portion capacities[] = {
        {"before headroom", "capacity_before_headroom_bytes", "neutral"},
        {"to provide", "capacity_bytes", "c0"}};
    const cJSON *cases = json_at(result, "what_if");
    html_open_section(html, "What a tier buys", "halves tall");
    draw_stacks(html, result,
                &(Chart){.title = "Hit rate against capacity",
                         .x = {.title = "Capacity of the whole fleet's tiers",
                               .show = show_bytes,
                               .may_be_log = true}},
                "capacity_bytes");
    draw_stacks(html, result,
                &(Chart){.title = "Hit rate against cost",
                         .x = {.title = "Cost a month", .show = show_money, .may_be_log = true}},
                "cost_per_month");
    draw_what_if(html, cases, "Hit rate, if the traffic had reuse", "prefix_hit_rate",
                 (ChartAxis){.title = "Prefix hit rate", .show = show_share});
    draw_what_if(html, cases, "TTFT, if the traffic had reuse", "ttft_p95_s",
                 (ChartAxis){.title = "TTFT, p95", .show = show_time});
    if (json_at(result, "stacks") == NULL) {
        bars_of_portions(html, "Capacity, as one shared store", result, capacities,
                         COUNT_OF(capacities), show_capacity);
    }
    html_close_section(html);
    if (json_at(result, "stacks") != NULL) {
        html_open_section(html, "The stacks", "prose");
        html_add_first_table(html);
        html_close_section(html);
    }
}

/* The advice takes the place of any tiers that were given. */
static void tiers_stakes(Arena *arena, const cJSON *result, Stakes *stakes)
{
    (void)arena;
    const cJSON *families = json_at(result, "stacks");
    const cJSON *family = NULL;
    double given = 0;
    cJSON_ArrayForEach (family, families) {
        if (strcmp(json_string_at(family, "name", ""), "given") == 0) {
            given = json_number_at(cJSON_GetArrayItem(json_at(family, "points"), 0),
                                   "cost_per_month", 0);
        }
    }
    stakes->cost_per_hour =
        json_number_at(result, "baseline.cost_per_hour", NAN) + given / HOURS_PER_MONTH;
    if (cJSON_GetArraySize(json_at(result, "recommended.tier")) > 0 || given > 0) {
        stakes->offload_per_month =
            json_number_at(result, "recommended.cost_per_month", NAN) - given;
        stakes->doubt = "Offload has round prices and speeds, which no measurement has checked.";
    }
}

const StudyPage tiers_page = {
    .question = "Would CPU offload or flash help?", .charts = draw_tiers, .stakes = tiers_stakes};
