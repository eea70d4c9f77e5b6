/* The pictures of the studies that hold one thing against another: compare, calibrate and validate.
 * Declared in figures.h. */
#include <math.h>
#include <string.h>

#include "analysis/render/html/figures.h"
#include "analysis/studies/calibration/report.h"
#include "analysis/studies/compare/report.h"

static void draw_changes(Html *html, const cJSON *comparison)
{
    Arena *arena = html->arena;
    Bars bars = {.title = text_format(arena, "Change from the base: %s (bars stop at +100%%)",
                                      comparison_title(arena, comparison))};
    const cJSON *checks = json_at(comparison, "checks");
    const cJSON *check = NULL;
    cJSON_ArrayForEach (check, checks) {
        const CheckWords words = check_words(arena, check);
        const bool improved = strcmp(words.verdict, "improved") == 0;
        const double change = json_number_at(check, "change", 0);
        /* Growth from nothing fills the bar. */
        const double share = fmin(json_number_at(check, "relative_change", copysign(1, change)), 1);
        if (change != 0) {
            bars_add(html, &bars,
                     (Bar){words.metric,
                           words.fails ? "worse"
                           : improved  ? "better"
                                       : "neutral",
                           share,
                           words.cells[CHECK_CHANGE],
                           {.text = words.verdict,
                            .style = words.fails ? STYLE_BAD
                                     : improved  ? STYLE_GOOD
                                                 : STYLE_PLAIN}});
        }
    }
    bars_finish(html, &bars);
}

void draw_compare(Html *html, const cJSON *result)
{
    const cJSON *comparisons = json_at(result, "comparisons");
    const cJSON *comparison = NULL;
    html_open_section(html, "What moved", "halves");
    cJSON_ArrayForEach (comparison, comparisons) {
        draw_changes(html, comparison);
    }
    html_close_section(html);
}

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
    double least = INFINITY;
    double most = -INFINITY;
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        const ChartPoint point = {.x = json_number_at(row, "observed", NAN),
                                  .y = json_number_at(row, "simulated", NAN),
                                  .note = agreement_name(html->arena, row)};
        if (agreement_is_of_a_time(row) == of_times) {
            chart_point(html, cJSON_IsFalse(json_at(row, "passed")) ? past : within, point);
            least = fmin(least, fmin(point.x, point.y));
            most = fmax(most, fmax(point.x, point.y));
        }
    }
    chart_point(html, exact, (ChartPoint){.x = 0.8 * least, .y = 0.8 * least});
    chart_point(html, exact, (ChartPoint){.x = 1.1 * most, .y = 1.1 * most});
    chart_finish(html, &chart);
}

static void draw_errors(Html *html, const cJSON *figures)
{
    Bars bars = {.title = "Error of the simulation"};
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, figures) {
        const double error = json_number_at(row, "error", NAN);
        const bool failed = cJSON_IsFalse(json_at(row, "passed"));
        const bool has_direction = cJSON_IsNumber(json_at(row, "observed"));
        bars_add(html, &bars,
                 (Bar){agreement_name(html->arena, row),
                       failed ? "worse" : "c0",
                       error,
                       has_direction ? text_format(html->arena, "%+.1f%%", 100 * error)
                                     : show_share(html->arena, error),
                       {.text = failed ? "too far" : NULL, .style = STYLE_BAD}});
    }
    bars_finish(html, &bars);
}

void draw_agreement(Html *html, const cJSON *result)
{
    const cJSON *figures = json_at(result, "figures");
    html_open_section(html, "The simulation and the real server", "halves tall");
    draw_pairs(html, figures, true);
    draw_pairs(html, figures, false);
    draw_errors(html, figures);
    html_close_section(html);
}
