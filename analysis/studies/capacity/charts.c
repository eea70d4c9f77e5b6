#include "analysis/studies/capacity/charts.h"

#include <math.h>
#include <string.h>

#include "analysis/render/html/chart.h"
#include "analysis/render/html/metric_axes.h"
#include "analysis/render/values.h"
#include "analysis/studies/capacity/report.h"
#include "sim/base/numbers.h"

static const double TELLING_REJECTED_SHARE = 0.01;

static void add_search(Html *html, Chart *chart, const cJSON *answer, int objective,
                       double max_rejected)
{
    const bool is_first = chart->series.count == 0;
    ChartSeries *series = chart_policy_series(html, chart, answer, DRAW_LINE_AND_DOTS);
    const cJSON *points = json_at(answer, "points");
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        const double value = json_number_at(point, "value", NAN);
        const bool is_answer = value == json_number_at(answer, "value", NAN);
        /* A replay that turns requests away looks fast. */
        if (json_number_at(point, "rejected_share", 0) > max_rejected) {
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
    const char *axis = json_string_at(result, "find", "?");
    /* A cap works by refusing, so all of its values are drawn. */
    const double max_rejected =
        strcmp(axis, "max-concurrency") == 0
            ? 1
            : json_number_at(result, "config.max_rejected", 0) + TELLING_REJECTED_SHARE;
    Chart chart = {.title = text_format(html->arena, "%s at each value tried", y.title),
                   .x = {.title = axis,
                         .show = strcmp(axis, "rate-scale") == 0 ? show_number : show_count,
                         .may_be_log = true},
                   .y = y};
    const cJSON *answers = json_at(result, "answers");
    const cJSON *answer = NULL;
    cJSON_ArrayForEach (answer, answers) {
        if (capacity_answer_leads(result, answer)) {
            add_search(html, &chart, answer, index, max_rejected);
        }
    }
    chart_rule(html, &chart, "SLO", json_number_at(objective, "limit", NAN));
    chart_finish(html, &chart);
}

/* Every deployment that has an answer: what it costs, and how well it then serves. */
static void draw_ranking(Html *html, const cJSON *result)
{
    static const struct {
        const char *key, *title;
        ShowFunction *show;
    } measures[] = {{"gpus", "GPUs", show_count},
                    {"gpu_hours", "GPU-hours for this traffic", show_number},
                    {"cost_per_hour", "Cost an hour", show_money},
                    {"cost_per_million_tokens", "Cost of a million tokens", show_money},
                    {"gpus_per_session", "GPUs for each session", show_number},
                    {"cost_per_session_hour", "Cost of a session for an hour", show_money}};
    size_t measure = COUNT_OF(measures) - 1;
    while (measure > 0 &&
           strcmp(measures[measure].key, json_string_at(result, "ranked_by", "")) != 0) {
        measure--;
    }
    Chart chart = {
        .title = "Every deployment that meets the SLO",
        .is_scatter = true,
        .x = {.title = measures[measure].title, .show = measures[measure].show, .may_be_log = true},
        .y = {.title = "Margin under the SLO's tightest limit", .show = show_share}};
    ChartSeries *others = chart_series(html, &chart, "the others", "neutral", DRAW_DOTS);
    ChartSeries *first = chart_series(html, &chart, "the cheapest", "c0", DRAW_DOTS);
    const cJSON *ranking = json_at(result, "ranking");
    const cJSON *place = NULL;
    cJSON_ArrayForEach (place, ranking) {
        const char *name = show_values(html->arena, json_at(place, "values"));
        chart_point(html, place == ranking->child ? first : others,
                    (ChartPoint){.x = json_number_at(place, measures[measure].key, NAN),
                                 .y = json_number_at(place, "margin", 0),
                                 .note = name,
                                 .label = place == ranking->child ? name : NULL});
    }
    chart_finish(html, &chart);
}

static void draw_capacity(Html *html, const cJSON *result)
{
    html_open_section(html, "The search", "halves tall");
    draw_ranking(html, result);
    const cJSON *objective = cJSON_GetArrayItem(json_at(result, "objectives"), 0);
    for (int index = 0; objective != NULL && index < COLOURS; objective = objective->next) {
        draw_search(html, result, objective, index++);
    }
    html->abridged |= objective != NULL;
    html_close_section(html);
    if (json_at(result, "ranking") != NULL) {
        html_open_section(html, "The deployments, cheapest first", "prose");
        html_add_first_table(html);
        html_close_section(html);
    }
}

static void capacity_stakes(Arena *arena, const cJSON *result, Stakes *stakes)
{
    const cJSON *answer = capacity_lead_answer(result);
    const double faster = json_number_at(answer, "range.faster_steps", NAN);
    const double slower = json_number_at(answer, "range.slower_steps", NAN);
    const bool finds_replicas = strcmp(json_string_at(result, "find", ""), "replicas") == 0;
    stakes->gpus = json_number_at(answer, "gpus", NAN);
    stakes->cost_per_hour = json_number_at(answer, "cost_per_hour", NAN);
    stakes->run = json_at(answer, "run");
    stakes->chooses_fleet = true;
    if (isnan(stakes->gpus) || json_at(answer, "range") == NULL) {
        return;
    }
    const double fewest = json_number_at(answer, "range.faster_steps_gpus", NAN);
    const double max = json_number_at(answer, "range.slower_steps_gpus", NAN);
    if (isnan(slower) || isnan(faster)) {
        stakes->doubt = "At one end of that error, nothing meets the SLO.";
    } else if (finds_replicas && fewest != max && !isnan(max)) {
        stakes->doubt = text_format(arena, "Within that error, the traffic needs from %s to %s.",
                                    show_count(arena, fewest), show_counted(arena, max, "GPU"));
    } else if (faster != slower) {
        stakes->doubt = text_format(arena, "Within that error, the answer is from %.10g to %.10g.",
                                    fmin(faster, slower), fmax(faster, slower));
    } else {
        stakes->doubt = "The answer is the same at both ends of that error.";
    }
}

const StudyPage capacity_page = {.question = "What does it take to meet the SLO?",
                                 .charts = draw_capacity,
                                 .stakes = capacity_stakes};
