#include "analysis/studies/headroom/charts.h"

#include <math.h>

#include "analysis/render/html/chart.h"
#include "scenarios/fleet/tiers.h"
#include "sim/base/numbers.h"

static void draw_growth(Html *html, const cJSON *window)
{
    const char *span = text_format(html->arena, "%g s", json_number_at(window, "window_s", NAN));
    Chart chart = {.title = text_format(html->arena, "Growth of active blocks within %s", span),
                   .x = {.title = "Start of the window, idle time left out", .show = show_time},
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
    BarChart bars = {.title = text_format(html->arena, "Blocks in each pool, to ride out %g s",
                                          json_number_at(window, "window_s", NAN))};
    for (size_t i = 0; i < COUNT_OF(portions); i++) {
        const double blocks = json_number_at(i == 0 ? result : window, portions[i].path, NAN);
        bars_add(html, &bars,
                 (ChartBar){.name = portions[i].name,
                            .look = blocks < 0 ? "worse" : portions[i].look,
                            .value = blocks,
                            .shown = show_count(html->arena, blocks)});
    }
    bars_finish(html, &bars);
}

static void draw_group(Html *html, const cJSON *result, const char *heading)
{
    const cJSON *windows = json_at(result, "windows");
    const cJSON *window = NULL;
    html_open_section(html, heading, "halves tall");
    cJSON_ArrayForEach (window, windows) {
        draw_growth(html, window);
    }
    cJSON_ArrayForEach (window, windows) {
        draw_pool(html, result, window);
    }
    html_close_section(html);
}

static void draw_headroom(Html *html, const cJSON *result)
{
    const cJSON *prefillers = json_at(result, "prefill");
    draw_group(html, result,
               prefillers != NULL ? "Bursts and the reserve on the decoders"
                                  : "Bursts and the reserve");
    draw_group(html, prefillers, "Bursts and the reserve on the prefillers");
}

static void headroom_stakes(Arena *arena, const cJSON *result, Stakes *stakes)
{
    (void)arena;
    stakes->cost_per_hour = json_number_at(result, "cost_per_month", NAN) / HOURS_PER_MONTH;
}

const StudyPage headroom_page = {
    .question = "Is there room for bursts?", .charts = draw_headroom, .stakes = headroom_stakes};
