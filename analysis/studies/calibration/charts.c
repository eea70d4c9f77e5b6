#include "analysis/studies/calibration/charts.h"

#include <math.h>

#include "analysis/render/html/chart.h"
#include "analysis/studies/calibration/report.h"
#include "analysis/studies/calibration/server_comparison.h"

/* Times and rates each get a chart, as they share no unit. */
static void draw_pairs(Html *html, const cJSON *figures, bool of_times)
{
    ShowFunction *show = of_times ? show_time : show_number;
    Chart chart = {.title = "Simulated against observed",
                   .is_scatter = true,
                   .x = {.title = of_times ? "Observed" : "Observed, a second",
                         .show = show,
                         .may_be_log = true},
                   .y = {.title = of_times ? "Simulated" : "Simulated, a second",
                         .show = show,
                         .may_be_log = true}};
    ChartSeries *exact = chart_series(html, &chart, "exact agreement", "neutral thin", DRAW_LINE);
    ChartSeries *within = chart_series(html, &chart, "a figure", "c0", DRAW_DOTS);
    ChartSeries *past = chart_series(html, &chart, "past its tolerance", "worse", DRAW_DOTS);
    double min = INFINITY;
    double max = -INFINITY;
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        const ChartPoint point = {.x = json_number_at(row, "observed", NAN),
                                  .y = json_number_at(row, "simulated", NAN),
                                  .note = agreement_name(html->arena, row)};
        if (agreement_is_of_a_time(row) == of_times) {
            chart_point(html, cJSON_IsFalse(json_at(row, "passed")) ? past : within, point);
            min = fmin(min, fmin(point.x, point.y));
            max = fmax(max, fmax(point.x, point.y));
        }
    }
    chart_point(html, exact, (ChartPoint){.x = 0.8 * min, .y = 0.8 * min});
    chart_point(html, exact, (ChartPoint){.x = 1.1 * max, .y = 1.1 * max});
    chart_finish(html, &chart);
}

static void draw_errors(Html *html, const cJSON *figures)
{
    BarChart bars = {.title = "Error of the simulation"};
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        const double error = json_number_at(row, "error", NAN);
        const bool failed = cJSON_IsFalse(json_at(row, "passed"));
        const bool has_direction = cJSON_IsNumber(json_at(row, "observed"));
        bars_add(html, &bars,
                 (ChartBar){agreement_name(html->arena, row),
                            failed ? "worse" : "c0",
                            error,
                            has_direction ? text_format(html->arena, "%+.1f%%", 100 * error)
                                          : show_share(html->arena, error),
                            {.text = failed ? "too far" : NULL, .style = STYLE_BAD}});
    }
    bars_finish(html, &bars);
}

static void draw_agreement(Html *html, const cJSON *result)
{
    const cJSON *figures = json_at(result, "figures");
    html_open_section(html, "The simulation and the real server", "halves tall");
    draw_pairs(html, figures, true);
    draw_pairs(html, figures, false);
    draw_errors(html, figures);
    html_close_section(html);
    server_comparison_draw(html, result);
}

static void agreement_stakes(Arena *arena, const cJSON *result, Stakes *stakes)
{
    (void)arena;
    if (cJSON_IsBool(json_at(result, "passed"))) {
        stakes->doubt = cJSON_IsTrue(json_at(result, "passed"))
                            ? "A replay of the measured server agrees with it."
                            : "A replay of the measured server does not agree with it, so treat "
                              "these figures with care.";
    }
}

const StudyPage calibration_page = {.question = "Does the simulation match the real server?",
                                    .charts = draw_agreement,
                                    .stakes = agreement_stakes};
