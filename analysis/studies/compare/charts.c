#include "analysis/studies/compare/charts.h"

#include <math.h>
#include <string.h>

#include "analysis/render/html/chart.h"
#include "analysis/studies/compare/report.h"

static void draw_changes(Html *html, const cJSON *comparison)
{
    Arena *arena = html->arena;
    BarChart bars = {.title = text_format(arena, "Change from the base: %s (bars stop at +100%%)",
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
                     (ChartBar){words.metric,
                                words.fails ? "worse"
                                : improved  ? "better"
                                            : "neutral",
                                share,
                                words.cells[COLUMN_CHANGE],
                                {.text = words.verdict,
                                 .style = words.fails ? STYLE_BAD
                                          : improved  ? STYLE_GOOD
                                                      : STYLE_PLAIN}});
        }
    }
    bars_finish(html, &bars);
}

static void draw_compare(Html *html, const cJSON *result)
{
    const cJSON *comparisons = json_at(result, "comparisons");
    const cJSON *comparison = NULL;
    html_open_section(html, "What moved", "halves");
    cJSON_ArrayForEach (comparison, comparisons) {
        draw_changes(html, comparison);
    }
    html_close_section(html);
}

const StudyPage compare_page = {.question = "Did anything get worse?", .charts = draw_compare};
