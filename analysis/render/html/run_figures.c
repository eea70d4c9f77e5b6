/* A run's pictures, but for its timelines. Declared in figures.h. */
#include <math.h>
#include <string.h>

#include "analysis/common/metrics.h"
#include "analysis/common/run_facts.h"
#include "analysis/render/change.h"
#include "analysis/render/html/figures.h"

enum {
    MOST_COLUMNS = 48
};

typedef struct {
    const char *title, *path;
} Measure;

static const struct {
    double share;
    const char *key;
} percentiles[] = {{0.5, "p50"}, {0.9, "p90"}, {0.95, "p95"}, {0.99, "p99"}, {1, "max"}};

ChartAxis metric_axis(const Html *html, const char *path)
{
    static const Measure names[] = {{"TTFT, ", "ttft_s."},
                                    {"TPOT, ", "tpot_s."},
                                    {"ITL, ", "itl_s."},
                                    {"Latency, ", "latency_s."},
                                    {"Queue delay, ", "queue_delay_s."},
                                    {"Prefix hit rate", "prefix_hit_rate"},
                                    {"Output tokens a second", "output_tokens_per_s"},
                                    {"Preemptions", "preemptions"}};
    ChartAxis axis = {
        .title = path, .show = metric_shower(path), .may_be_log = metric_shower(path) == show_time};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const size_t length = strlen(names[i].path);
        if (strncmp(path, names[i].path, length) == 0) {
            axis.title = text_format(html->arena, "%s%s", names[i].title, path + length);
        }
    }
    return axis;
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
                       .most = percentile_place(1),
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
static void add_curve(Html *html, ChartSeries *series, const cJSON *run, const char *key)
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

static void draw_distributions(Html *html, const cJSON *runs)
{
    static const Measure measures[] = {{"Time to first token", "ttft_s"},
                                       {"Queue delay", "queue_delay_s"},
                                       {"Latency", "latency_s"},
                                       {"Time per output token", "tpot_s"}};
    html_open_section(html, "Distributions", "halves");
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        Chart chart = {.title = measures[i].title,
                       .x = percentile_axis(html),
                       .y = {.title = "Time", .show = show_time}};
        const cJSON *run = NULL;
        cJSON_ArrayForEach (run, runs) {
            add_curve(html, chart_policy_series(html, &chart, run, DRAW_LINE), run,
                      measures[i].path);
        }
        chart_finish(html, &chart);
    }
    html_close_section(html);
}

static void draw_glance(Html *html, const cJSON *runs, Measure measure)
{
    ShowFunction *show = metric_shower(measure.path);
    const double first = json_number_at(cJSON_GetArrayItem(runs, 0), measure.path, NAN);
    Bars bars = {.title = measure.title};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const double value = json_number_at(run, measure.path, NAN);
        bars_add(html, &bars,
                 (Bar){policy_name_of(run), policy_look(html, policy_name_of(run)), value,
                       show(html->arena, value),
                       change_of(html->arena, measure.path, show, first, value)});
    }
    bars_finish(html, &bars);
}

static void draw_replicas(Html *html, const cJSON *runs, const char *title, const char *path,
                          ChartAxis y)
{
    Chart chart = {
        .title = title, .x = {.title = "Replica", .show = show_count, .least = -0.5}, .y = y};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        chart.x.most = fmax(chart.x.most, cJSON_GetArraySize(json_at(run, "replicas")) - 0.5);
    }
    if (chart.x.most < 1) {
        return;
    }
    const Drawing drawing =
        chart.x.most * cJSON_GetArraySize(runs) > MOST_COLUMNS ? DRAW_DOTS : DRAW_COLUMNS;
    cJSON_ArrayForEach (run, runs) {
        chart_points(html, chart_policy_series(html, &chart, run, drawing),
                     json_at(run, "replicas"), "replica", path);
    }
    chart_finish(html, &chart);
}

static void add_tier_bar(Html *html, Bars *bars, const cJSON *run, const char *tier, double share)
{
    const char *name = text_format(html->arena, "%s, %s", policy_name_of(run), tier);
    bars_add(html, bars,
             (Bar){.name = name,
                   .look = policy_look(html, policy_name_of(run)),
                   .value = share,
                   .shown = show_share(html->arena, share)});
}

static void draw_tier_use(Html *html, const cJSON *runs)
{
    Bars hits = {.title = "Share of prompt tokens found in each tier"};
    Bars load = {.title = "Share of the time that each tier's link was busy"};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const cJSON *tiers = json_at(run, "tiers");
        const cJSON *tier = NULL;
        double on_gpu = json_number_at(run, "prefix_hit_rate", NAN);
        cJSON_ArrayForEach (tier, tiers) {
            on_gpu -= json_number_at(tier, "hit_rate", 0);
        }
        if (cJSON_GetArraySize(tiers) > 0) {
            add_tier_bar(html, &hits, run, "GPU", fmax(on_gpu, 0));
        }
        cJSON_ArrayForEach (tier, tiers) {
            const char *kind = json_string_at(tier, "kind", "?");
            add_tier_bar(html, &hits, run, kind, json_number_at(tier, "hit_rate", NAN));
            add_tier_bar(html, &load, run, kind, json_number_at(tier, "link_busy", NAN));
        }
    }
    bars_finish(html, &hits);
    bars_finish(html, &load);
}

static void draw_fleet(Html *html, const cJSON *runs)
{
    html_open_section(html, "Replicas and tiers", "halves");
    draw_replicas(html, runs, "Load by replica", "requests",
                  (ChartAxis){.title = "Requests", .show = show_count});
    if (json_number_at(cJSON_GetArrayItem(runs, 0), "prefix_hit_rate", 0) > 0) {
        draw_replicas(html, runs, "Hits by replica", "prefix_hit_rate",
                      (ChartAxis){.title = "Prefix hit rate", .show = show_share});
    }
    draw_tier_use(html, runs);
    html_close_section(html);
}

void draw_run(Html *html, const cJSON *result)
{
    const cJSON *runs = json_at(result, "runs");
    const char *first = json_string_at(cJSON_GetArrayItem(runs, 0), "policy", "?");
    const bool has_rivals = cJSON_GetArraySize(runs) > 1;
    if (has_rivals) {
        html_open_section(html,
                          text_format(html->arena, "The policies, and the change from %s", first),
                          "halves");
        draw_glance(html, runs, (Measure){"Time to first token, p95", "ttft_s.p95"});
        draw_glance(html, runs, (Measure){"Latency, p95", "latency_s.p95"});
        draw_glance(html, runs,
                    cJSON_IsFalse(json_at(result, "trace.has_identity"))
                        ? (Measure){"Output tokens a second", "output_tokens_per_s"}
                        : (Measure){"Prefix hit rate", "prefix_hit_rate"});
        draw_glance(html, runs, (Measure){"Preemptions", "preemptions"});
        html_close_section(html);
    }
    draw_distributions(html, runs);
    draw_timelines(html, runs);
    draw_fleet(html, runs);
    html_open_section(html, has_rivals ? "Every figure, side by side" : "Every figure", "prose");
    html_add_first_table(html);
    html_close_section(html);
}
