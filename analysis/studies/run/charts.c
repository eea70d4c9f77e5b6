#include "analysis/studies/run/charts.h"

#include <math.h>

#include "analysis/common/metrics.h"
#include "analysis/common/run_facts.h"
#include "analysis/render/change.h"
#include "analysis/render/html/chart.h"
#include "analysis/render/html/metric_axes.h"
#include "sim/base/numbers.h"

enum {
    MAX_COLUMNS = 48
};

typedef struct {
    const char *title, *path;
} Measure;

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
            add_distribution(html, chart_policy_series(html, &chart, run, DRAW_LINE), run,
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
    BarChart bars = {.title = measure.title};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        const double value = json_number_at(run, measure.path, NAN);
        bars_add(html, &bars,
                 (ChartBar){policy_name_of(run), policy_look(html, policy_name_of(run)), value,
                            show(html->arena, value),
                            change_of(html->arena, measure.path, show, first, value)});
    }
    bars_finish(html, &bars);
}

static void draw_replicas(Html *html, const cJSON *runs, const char *pools, const char *title,
                          const char *path, ChartAxis y)
{
    Chart chart = {.title = title, .x = {.title = pools, .show = show_count, .min = -0.5}, .y = y};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        chart.x.max = fmax(chart.x.max, cJSON_GetArraySize(json_at(run, "replicas")) - 0.5);
    }
    if (chart.x.max < 1) {
        return;
    }
    const Drawing drawing =
        chart.x.max * cJSON_GetArraySize(runs) > MAX_COLUMNS ? DRAW_DOTS : DRAW_COLUMNS;
    cJSON_ArrayForEach (run, runs) {
        chart_points(html, chart_policy_series(html, &chart, run, drawing),
                     json_at(run, "replicas"), "replica", path);
    }
    chart_finish(html, &chart);
}

static void add_tier_bar(Html *html, BarChart *bars, const cJSON *run, const char *tier,
                         double share)
{
    const char *name = text_format(html->arena, "%s, %s", policy_name_of(run), tier);
    bars_add(html, bars,
             (ChartBar){.name = name,
                        .look = policy_look(html, policy_name_of(run)),
                        .value = share,
                        .shown = show_share(html->arena, share)});
}

static void draw_tier_use(Html *html, const cJSON *runs)
{
    BarChart hits = {.title = "Share of prompt tokens found in each tier"};
    BarChart load = {.title = "Share of the time that each tier's link was busy"};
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

/* Of each disaggregated run. */
static void draw_ttft_stages(Html *html, const cJSON *runs)
{
    static const Portion stages[] = {{"prefill queue", "prefill_queue_s.mean", "c1"},
                                     {"prefill", "prefill_s.mean", "c0"},
                                     {"KV copy", "copy_s.mean", "c2"},
                                     {"decode queue", "decode_queue_s.mean", "c1"}};
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        bars_of_portions(
            html, text_format(html->arena, "Where mean TTFT goes under %s", policy_name_of(run)),
            json_at(run, "disaggregation"), stages, COUNT_OF(stages), show_time);
    }
}

static void draw_fleet(Html *html, const cJSON *result)
{
    const cJSON *runs = json_at(result, "runs");
    const bool has_ranks = json_number_at(result, "setup.ranks_per_replica", 1) > 1 ||
                           json_number_at(result, "setup.prefill.ranks_per_replica", 1) > 1;
    const char *pools = text_format(
        html->arena, "%s%s", has_ranks ? "Data-parallel rank" : "Replica",
        json_at(result, "setup.prefill") != NULL ? ": the decoders, then the prefillers" : "");
    html_open_section(html, "Replicas and tiers", "halves");
    draw_replicas(html, runs, pools, "Load by replica", "requests",
                  (ChartAxis){.title = "Requests", .show = show_count});
    if (json_number_at(cJSON_GetArrayItem(runs, 0), "prefix_hit_rate", 0) > 0) {
        draw_replicas(html, runs, pools, "Hits by replica", "prefix_hit_rate",
                      (ChartAxis){.title = "Prefix hit rate", .show = show_share});
    }
    draw_ttft_stages(html, runs);
    draw_tier_use(html, runs);
    html_close_section(html);
}

static void draw_run(Html *html, const cJSON *result)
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
    draw_fleet(html, result);
    html_open_section(html, has_rivals ? "Every figure, side by side" : "Every figure", "prose");
    html_add_first_table(html);
    html_close_section(html);
}

static void run_stakes(Arena *arena, const cJSON *result, Stakes *stakes)
{
    (void)arena;
    const cJSON *run = cJSON_GetArrayItem(json_at(result, "runs"), 0);
    stakes->cost_per_hour = json_number_at(run, "cost.per_hour", NAN);
    if (json_number_at(run, "fleet.started", 0) + json_number_at(run, "fleet.drained", 0) > 0) {
        stakes->gpus = round(json_number_at(run, "gpu_hours", NAN) * 3600 /
                             json_number_at(run, "duration_s", NAN));
        stakes->doubt = "The fleet changes size, so its GPUs and cost are means.";
    }
}

const StudyPage run_page = {.question = "How does this fleet serve the traffic?",
                            .charts = draw_run,
                            .lead = run_lead,
                            .stakes = run_stakes};
