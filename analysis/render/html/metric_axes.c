#include "analysis/render/html/metric_axes.h"

#include <math.h>

#include "analysis/common/metrics.h"

static const struct {
    double share;
    const char *key;
} percentiles[] = {{0.5, "p50"}, {0.9, "p90"}, {0.95, "p95"}, {0.99, "p99"}, {1, "max"}};

ChartAxis metric_axis(const Html *html, const char *path)
{
    return (ChartAxis){.title = metric_title(html->arena, path),
                       .show = metric_shower(path),
                       .may_be_log = metric_shower(path) == show_time};
}

ChartAxis percentile_axis(const Html *html)
{
    static const double shares[] = {0.5, 0.9, 0.99, 0.999, 1};
    double *ticks = ARENA_ARRAY(html->arena, double, COUNT_OF(shares));
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        ticks[i] = percentile_place(shares[i]);
    }
    return (ChartAxis){.title = "Percentile of requests",
                       .show = show_percentile,
                       .max = percentile_place(1),
                       .ticks = ticks,
                       .tick_count = COUNT_OF(shares)};
}

void add_percentiles(Html *html, ChartSeries *series, const cJSON *distribution)
{
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        chart_point(html, series,
                    (ChartPoint){.x = percentile_place(percentiles[i].share),
                                 .y = json_number_at(distribution, percentiles[i].key, NAN)});
    }
}

/* Where the tables have a percentile, the curve takes it from them, as it is exact. */
void add_distribution(Html *html, ChartSeries *series, const cJSON *run, const char *key)
{
    const cJSON *curves = json_at(run, "curves");
    const cJSON *share = cJSON_GetArrayItem(json_at(curves, "share"), 0);
    const cJSON *value = cJSON_GetArrayItem(json_at(curves, key), 0);
    for (; share != NULL && value != NULL; share = share->next, value = value->next) {
        ChartPoint point = {.x = percentile_place(cJSON_GetNumberValue(share)),
                            .y = cJSON_GetNumberValue(value)};
        for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
            if (percentiles[i].share == cJSON_GetNumberValue(share)) {
                point.y = json_number_at(json_at(run, key), percentiles[i].key, point.y);
            }
        }
        chart_point(html, series, point);
    }
    if (series->points.count == 0) {
        series->drawing = DRAW_LINE_AND_DOTS;
        add_percentiles(html, series, json_at(run, key));
    }
}
