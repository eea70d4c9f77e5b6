/* The pictures of capacity, headroom, tiers and size. Declared in figures.h. */
#include <math.h>
#include <string.h>

#include "analysis/render/html/figures.h"
#include "analysis/render/values.h"
#include "analysis/studies/capacity/report.h"
#include "sim/base/numbers.h"

static const double TELLING_REJECTED_SHARE = 0.01;

typedef struct {
    const char *name, *path, *look;
} Portion;

static void add_search(Html *html, Chart *chart, const cJSON *answer, int objective,
                       double most_rejected)
{
    const bool is_first = chart->series.count == 0;
    ChartSeries *series = chart_policy_series(html, chart, answer, DRAW_LINE_AND_DOTS);
    const cJSON *points = json_at(answer, "points");
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        const double value = json_number_at(point, "value", NAN);
        const bool is_answer = value == json_number_at(answer, "value", NAN);
        /* A replay that turns requests away looks fast. */
        if (json_number_at(point, "rejected_share", 0) > most_rejected) {
            continue;
        }
        chart_point(
            html, series,
            (ChartPoint){
                .x = value,
                .y = cJSON_GetNumberValue(cJSON_GetArrayItem(json_at(point, "figures"), objective)),
                .note = cJSON_IsTrue(json_at(point, "met")) ? "meets the SLO" : "misses the SLO",
                .label = !is_answer ? NULL
                         : is_first ? text_format(html->arena, "answer: %.10g", value)
                                    : ""});
    }
}

static void draw_search(Html *html, const cJSON *result, const cJSON *objective, int index)
{
    const ChartAxis y = metric_axis(html, json_string_at(objective, "path", "?"));
    const char *knob = json_string_at(result, "find", "?");
    /* A cap works by refusing, so all of its values are drawn. */
    const double most_rejected =
        strcmp(knob, "max-concurrency") == 0
            ? 1
            : json_number_at(result, "config.max_rejected", 0) + TELLING_REJECTED_SHARE;
    Chart chart = {.title = text_format(html->arena, "%s at each value tried", y.title),
                   .x = {.title = knob,
                         .show = strcmp(knob, "rate-scale") == 0 ? show_number : show_count,
                         .may_be_log = true},
                   .y = y};
    const cJSON *answers = json_at(result, "answers");
    const cJSON *answer = NULL;
    cJSON_ArrayForEach (answer, answers) {
        if (capacity_answer_leads(result, answer)) {
            add_search(html, &chart, answer, index, most_rejected);
        }
    }
    chart_rule(html, &chart, "SLO", json_number_at(objective, "limit", NAN));
    chart_finish(html, &chart);
}

static void draw_ranking(Html *html, const cJSON *result)
{
    const char *key = json_string_at(result, "ranked_by", "");
    const bool by_gpus = strcmp(key, "gpus") == 0;
    Bars bars = {.title = text_format(html->arena, "Deployments, by %s", by_gpus ? "GPUs" : key)};
    const cJSON *ranking = json_at(result, "ranking");
    const cJSON *place = NULL;
    cJSON_ArrayForEach (place, ranking) {
        const double value = json_number_at(place, key, NAN);
        bars_add(html, &bars,
                 (Bar){.name = show_values(html->arena, json_at(place, "values")),
                       .look = place == ranking->child ? "c0" : "neutral",
                       .value = value,
                       .shown = (by_gpus ? show_count : show_number)(html->arena, value)});
    }
    bars_finish(html, &bars);
}

void draw_capacity(Html *html, const cJSON *result)
{
    html_open_section(html, "The search", "halves tall");
    draw_ranking(html, result);
    const cJSON *objective = cJSON_GetArrayItem(json_at(result, "objectives"), 0);
    for (int index = 0; objective != NULL && index < COLOURS; objective = objective->next) {
        draw_search(html, result, objective, index++);
    }
    html->abridged |= objective != NULL;
    html_close_section(html);
}

static void draw_growth(Html *html, const cJSON *window)
{
    const char *span = text_format(html->arena, "%g s", json_number_at(window, "window_s", NAN));
    Chart chart = {.title = text_format(html->arena, "Growth of active blocks within %s", span),
                   .x = {.title = "Start of the window", .show = show_time},
                   .y = {.title = "Blocks", .show = show_count}};
    chart_points(html, chart_series(html, &chart, "burst growth, at its peak", "c0", DRAW_LINE),
                 json_at(window, "growth"), "time_s", "blocks");
    chart_rule(html, &chart, "reserve", json_number_at(window, "reserve_blocks", NAN));
    chart_finish(html, &chart);
}

static void draw_pool(Html *html, const cJSON *result, const cJSON *window)
{
    static const Portion portions[] = {{"pool", "kv_blocks", "neutral"},
                                       {"baseline", "baseline_blocks", "c0"},
                                       {"reserve", "reserve_blocks", "c1"},
                                       {"slack", "slack_blocks", "c2"}};
    Bars bars = {.title = text_format(html->arena, "Blocks on each replica, to ride out %g s",
                                      json_number_at(window, "window_s", NAN))};
    for (size_t i = 0; i < COUNT_OF(portions); i++) {
        const double blocks = json_number_at(i == 0 ? result : window, portions[i].path, NAN);
        bars_add(html, &bars,
                 (Bar){.name = portions[i].name,
                       .look = blocks < 0 ? "worse" : portions[i].look,
                       .value = blocks,
                       .shown = show_count(html->arena, blocks)});
    }
    bars_finish(html, &bars);
}

void draw_headroom(Html *html, const cJSON *result)
{
    const cJSON *windows = json_at(result, "windows");
    const cJSON *window = NULL;
    html_open_section(html, "Bursts and the reserve", "halves tall");
    cJSON_ArrayForEach (window, windows) {
        draw_growth(html, window);
    }
    cJSON_ArrayForEach (window, windows) {
        draw_pool(html, result, window);
    }
    html_close_section(html);
}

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

/* Passes over the portions that are absent or 0. */
static void draw_bytes(Html *html, const char *title, const cJSON *object, const Portion *portions,
                       size_t count, ShowFunction *show)
{
    Bars bars = {.title = title};
    for (size_t i = 0; i < count; i++) {
        const double bytes = json_number_at(object, portions[i].path, 0);
        if (bytes != 0) {
            bars_add(html, &bars,
                     (Bar){.name = portions[i].name,
                           .look = bytes < 0 ? "worse" : portions[i].look,
                           .value = bytes,
                           .shown = show(html->arena, bytes)});
        }
    }
    bars_finish(html, &bars);
}

void draw_tiers(Html *html, const cJSON *result)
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
                         .x = {.title = "Cost a month", .show = show_number, .may_be_log = true}},
                "cost_per_month");
    draw_what_if(html, cases, "Hit rate, if the traffic had reuse", "prefix_hit_rate",
                 (ChartAxis){.title = "Prefix hit rate", .show = show_share});
    draw_what_if(html, cases, "TTFT, if the traffic had reuse", "ttft_p95_s",
                 (ChartAxis){.title = "TTFT, p95", .show = show_time});
    if (json_at(result, "stacks") == NULL) {
        draw_bytes(html, "Capacity, as one shared store", result, capacities, COUNT_OF(capacities),
                   show_capacity);
    }
    html_close_section(html);
}

void draw_size(Html *html, const cJSON *result)
{
    static const Portion budget[] = {{"the whole GPU", "total_bytes", "neutral"},
                                     {"KV cache", "kv_bytes", "c0"},
                                     {"weights", "weight_bytes", "c1"},
                                     {"LoRA slots", "adapter_bytes", "c1"},
                                     {"draft model", "draft_bytes", "c1"},
                                     {"device headroom", "headroom_bytes", "c5"},
                                     {"activation reserve", "activation_bytes", "c5"},
                                     {"CUDA graphs", "cudagraph_bytes", "c5"},
                                     {"runtime", "runtime_bytes", "c5"}};
    static const Portion needs[] = {{"weights", "weight_bytes", "c1"},
                                    {"KV cache of the demand", "kv_bytes_within_windows", "c0"},
                                    {"fixed state", "state_bytes", "c5"}};
    html_open_section(html, "The memory budget", "halves");
    draw_bytes(html, "Where a GPU's memory goes", json_at(result, "memory"), budget,
               COUNT_OF(budget), show_bytes);
    draw_bytes(html, "What the whole model needs", result, needs, COUNT_OF(needs), show_bytes);
    html_close_section(html);
}
