#include "analysis/studies/capacity/charts.h"

#include <math.h>
#include <string.h>

#include "analysis/render/html/chart.h"
#include "analysis/render/html/metric_axes.h"
#include "analysis/render/values.h"
#include "analysis/studies/capacity/report.h"

static const double TELLING_REJECTED_SHARE = 0.01;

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
    const char *axis = json_string_at(result, "find", "?");
    /* A cap works by refusing, so all of its values are drawn. */
    const double most_rejected =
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
    BarChart bars = {.title =
                         text_format(html->arena, "Deployments, by %s", by_gpus ? "GPUs" : key)};
    const cJSON *ranking = json_at(result, "ranking");
    const cJSON *place = NULL;
    cJSON_ArrayForEach (place, ranking) {
        const double value = json_number_at(place, key, NAN);
        bars_add(html, &bars,
                 (ChartBar){.name = show_values(html->arena, json_at(place, "values")),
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
