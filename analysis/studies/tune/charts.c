#include "analysis/studies/tune/charts.h"

#include <math.h>
#include <string.h>

#include "analysis/render/html/metric_axes.h"
#include "sim/base/numbers.h"

/* What deployments are ranked by. */
typedef struct {
    const char *key, *title;
    ShowFunction *show;
} TuneMeasure;

static TuneMeasure measure_of(const cJSON *result)
{
    return strcmp(json_string_at(result, "ranked_by", ""), "cost_per_hour") == 0
               ? (TuneMeasure){"cost_per_hour", "Cost an hour", show_money}
               : (TuneMeasure){"gpus", "GPUs", show_count};
}

static void add_cost(Html *html, BarChart *bars, TuneMeasure measure, ChartBar bar,
                     const cJSON *deployment)
{
    bar.value = json_number_at(deployment, measure.key, NAN);
    bar.shown = measure.show(html->arena, bar.value);
    bar.aside = cJSON_IsFalse(json_at(deployment, "met"))
                    ? (TableCell){.text = "misses the SLO", .style = STYLE_BAD}
                    : bar.aside;
    bars_add(html, bars, bar);
}

static void draw_saving(Html *html, const cJSON *result, TuneMeasure measure)
{
    static const Portion deployments[] = {
        {"today", "current", "neutral"},
        {"today's settings, resized", "current_resized", "neutral"},
        {"recommended", "best", "c0"},
        {"nearest", "nearest", "worse"},
        {"if servers are faster", "range.faster_steps", "c5"},
        {"if servers are slower", "range.slower_steps", "c5"}};
    BarChart bars = {.title = text_format(html->arena, "%s, today and recommended", measure.title)};
    for (size_t i = 0; i < COUNT_OF(deployments); i++) {
        const cJSON *deployment = json_at(result, deployments[i].path);
        if (strcmp(deployments[i].path, "current_resized") != 0 ||
            (!cJSON_Compare(json_at(deployment, "values"), json_at(result, "best.values"), true) &&
             !cJSON_Compare(json_at(deployment, "gpus"), json_at(result, "current.gpus"), true))) {
            add_cost(html, &bars, measure,
                     (ChartBar){.name = deployments[i].name, .look = deployments[i].look},
                     deployment);
        }
    }
    bars_finish(html, &bars);
}

static void draw_changes(Html *html, const cJSON *result, TuneMeasure measure)
{
    Arena *arena = html->arena;
    const double best = json_number_at(json_at(result, "best"), measure.key, NAN);
    BarChart bars = {.title = "What each change saves, with the others in place"};
    const cJSON *changes = json_at(result, "changes");
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, changes) {
        const double saved =
            json_number_at(change, text_format(arena, "%s_without", measure.key), NAN) - best;
        const bool is_needed = cJSON_IsNull(json_at(change, "gpus_without"));
        const char *shown = measure.show == show_money
                                ? text_format(arena, "%s an hour", show_money(arena, saved))
                                : show_counted(arena, saved, "GPU");
        bars_add(html, &bars,
                 (ChartBar){.name = json_string_at(change, "description", "?"),
                            .look = "better",
                            .value = is_needed ? 0 : saved,
                            .shown = is_needed ? "the SLO needs it" : shown});
    }
    bars_finish(html, &bars);
}

static void add_deployment(Html *html, ChartSeries *series, TuneMeasure measure,
                           const cJSON *deployment, const char *label)
{
    chart_point(html, series,
                (ChartPoint){.x = json_number_at(deployment, measure.key, NAN),
                             .y = json_number_at(deployment, "latency_s", NAN),
                             .note = text_format(html->arena, "%s; %s",
                                                 json_string_at(deployment, "fleet", "?"),
                                                 json_string_at(deployment, "description", "?")),
                             .label = label});
}

static void add_deployments(Html *html, ChartSeries *series, TuneMeasure measure, const cJSON *list)
{
    const cJSON *deployment = NULL;
    cJSON_ArrayForEach (deployment, list) {
        add_deployment(html, series, measure, deployment, NULL);
    }
}

static void draw_frontier(Html *html, const cJSON *result, TuneMeasure measure)
{
    const char *path = json_string_at(result, "latency_path", "ttft_s.p95");
    Chart chart = {.title = "What more money buys",
                   .is_scatter = true,
                   .x = {.title = measure.title, .show = measure.show, .may_be_log = true},
                   .y = metric_axis(html, path)};
    add_deployments(html,
                    chart_series(html, &chart, "the choice at each cost", "c0", DRAW_LINE_AND_DOTS),
                    measure, json_at(result, "frontier"));
    add_deployments(html, chart_series(html, &chart, "runners-up", "neutral", DRAW_DOTS), measure,
                    json_at(result, "runners_up"));
    add_deployment(html, chart_series(html, &chart, "today", "c1", DRAW_DOTS), measure,
                   json_at(result, "current"), NULL);
    add_deployment(html, chart_series(html, &chart, "recommended", "c2", DRAW_DOTS), measure,
                   json_at(result, "best"), "");
    const cJSON *objectives = json_at(result, "objectives");
    const cJSON *objective = NULL;
    cJSON_ArrayForEach (objective, objectives) {
        if (strcmp(json_string_at(objective, "path", ""), path) == 0) {
            chart_rule(html, &chart, "SLO", json_number_at(objective, "limit", NAN));
        }
    }
    chart_finish(html, &chart);
}

static void draw_tune(Html *html, const cJSON *result)
{
    const TuneMeasure measure = measure_of(result);
    html_open_section(html, "The saving", "halves");
    draw_saving(html, result, measure);
    draw_changes(html, result, measure);
    html_close_section(html);
    html_open_section(html, "The alternatives", "halves tall");
    draw_frontier(html, result, measure);
    html_close_section(html);
}

static void tune_stakes(Arena *arena, const cJSON *result, Stakes *stakes)
{
    const cJSON *range = json_at(result, "range");
    const double slower_gpus = json_number_at(range, "slower_steps.gpus", NAN);
    stakes->chooses_fleet = true;
    stakes->run = json_at(result, "best.run");
    stakes->gpus = json_number_at(result, "best.gpus", NAN);
    stakes->cost_per_hour = json_number_at(result, "best.cost_per_hour", NAN);
    stakes->current_gpus = json_number_at(result, "current.gpus", NAN);
    stakes->current_cost_per_hour = json_number_at(result, "current.cost_per_hour", NAN);
    const char *if_slower =
        cJSON_IsTrue(json_at(range, "holds_when_slower"))
            ? "this deployment still meets the targets"
        : isnan(slower_gpus)
            ? "no fleet with these settings meets the targets"
            : text_format(arena, "%s would be needed", show_counted(arena, slower_gpus, "GPU"));
    if (!isnan(stakes->gpus)) {
        stakes->doubt =
            text_format(arena, "%sThere is no spare for a failed replica or for growth.",
                        cJSON_IsObject(range)
                            ? text_format(arena, "At the slow end of that error, %s. ", if_slower)
                            : "");
    }
}

const StudyPage tune_page = {.question = "What is the cheapest way to serve this traffic?",
                             .charts = draw_tune,
                             .stakes = tune_stakes};
