#include "analysis/studies/calibration/server_comparison.h"

#include <math.h>

#include "analysis/common/replay.h"
#include "analysis/common/units.h"
#include "analysis/render/html/chart.h"

typedef enum {
    SERVER_TTFT,
    SERVER_TPOT,
    SERVER_LATENCY,
    SERVER_QUEUE_DELAY,
    SERVER_HISTOGRAMS
} ServerHistogram;

static const char *const HISTOGRAMS[SERVER_HISTOGRAMS][2] = {
    [SERVER_TTFT] = {"ttft_s", "TTFT"},
    [SERVER_TPOT] = {"tpot_s", "TPOT"},
    [SERVER_LATENCY] = {"latency_s", "Latency"},
    [SERVER_QUEUE_DELAY] = {"queue_delay_s", "Queue delay"}};

static const struct {
    const char *key, *label;
    ShowFunction *show;
} FIGURES[] = {{"prefix_hit_rate", "Prefix hit rate", show_share},
               {"kv_usage", "KV usage", show_share},
               {"preemptions_per_request", "Preemptions per request", show_number}};

static const double MIN_SHARE_SHOWN = 0.0005;

/* The replay's requests, in the server's buckets. */
typedef struct {
    const cJSON *edges[SERVER_HISTOGRAMS];
    double *counts[SERVER_HISTOGRAMS];
} BucketCounts;

static bool count_request(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    (void)error;
    const BucketCounts *buckets = context;
    const double times_s[SERVER_HISTOGRAMS] = {
        [SERVER_TTFT] = ns_to_s(outcome->first_token_ns - outcome->arrival_ns),
        [SERVER_TPOT] = share_of(ns_to_s(outcome->finish_ns - outcome->first_token_ns),
                                 outcome->output_tokens - 1),
        [SERVER_LATENCY] = ns_to_s(outcome->finish_ns - outcome->arrival_ns),
        [SERVER_QUEUE_DELAY] = ns_to_s(outcome->scheduled_ns - outcome->arrival_ns)};
    for (size_t i = 0; i < SERVER_HISTOGRAMS && outcome->end == KVSIM_COMPLETED && !outcome->warmup;
         i++) {
        size_t bucket = 0;
        for (const cJSON *edge = buckets->edges[i] != NULL ? buckets->edges[i]->child : NULL;
             edge != NULL && times_s[i] > edge->valuedouble; edge = edge->next) {
            bucket++;
        }
        buckets->counts[i][bucket]++;
    }
    return true;
}

static bool find_buckets(Arena *arena, const cJSON *metrics, BucketCounts *buckets,
                         KvsimError *error)
{
    for (size_t i = 0; i < SERVER_HISTOGRAMS; i++) {
        const cJSON *histogram = json_at(json_at(metrics, "histograms"), HISTOGRAMS[i][0]);
        const int edges = cJSON_GetArraySize(buckets->edges[i] = json_at(histogram, "le"));
        buckets->counts[i] = ARENA_ARRAY(arena, double, edges + 1);
        if (buckets->edges[i] != NULL &&
            cJSON_GetArraySize(json_at(histogram, "counts")) != edges + 1) {
            return FAIL(
                error,
                "--server-metrics: histograms.%s needs one more of \"counts\" than of \"le\"",
                HISTOGRAMS[i][0]);
        }
    }
    return true;
}

static void add_histogram(Arena *arena, const cJSON *observed, const double *simulated,
                          cJSON *histogram)
{
    const cJSON *edge = json_at(observed, "le")->child;
    const cJSON *count = NULL;
    double totals[2] = {0};
    size_t i = 0;
    cJSON_ArrayForEach (count, json_at(observed, "counts")) {
        totals[0] += count->valuedouble;
        totals[1] += simulated[i++];
    }
    cJSON *rows = json_add_array(arena, histogram, "buckets");
    cJSON_ArrayForEach (count, json_at(observed, "counts")) {
        cJSON *row = json_add_object(arena, rows, NULL);
        json_add_number(arena, row, "le", edge != NULL ? edge->valuedouble : NAN);
        json_add_number(arena, row, "observed", share_of(count->valuedouble, totals[0]));
        json_add_number(arena, row, "simulated", share_of(*simulated++, totals[1]));
        edge = edge != NULL ? edge->next : NULL;
    }
}

bool server_comparison_add(Arena *arena, const Scenario *scenario, const Traffic *earlier,
                           cJSON *result, KvsimError *error)
{
    const cJSON *metrics = scenario_json(scenario, "server-metrics");
    BucketCounts buckets;
    const KvsimObserver observer = {.context = &buckets, .request_ended = count_request};
    const KvsimResult *run = NULL;
    Plan plan;
    if (metrics == NULL) {
        return true;
    }
    if (!find_buckets(arena, metrics, &buckets, error) ||
        !plan_build(arena, scenario, earlier, &plan, error) ||
        !replay_run(arena,
                    &(Replay){.plan = &plan, .policy = plan.config.policy, .observer = &observer},
                    &run, error)) {
        return false;
    }
    const double simulated[COUNT_OF(FIGURES)] = {
        run->prefix_hit_rate, run->block_utilization_mean,
        share_of((double)run->preemptions, (double)run->requests.offered)};
    cJSON *server = json_add_object(arena, result, "server");
    cJSON *figures = json_add_object(arena, server, "figures");
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        cJSON *figure = json_add_object(arena, figures, FIGURES[i].key);
        json_add_number(arena, figure, "observed", json_number_at(metrics, FIGURES[i].key, NAN));
        json_add_number(arena, figure, "simulated", simulated[i]);
    }
    cJSON *histograms = json_add_object(arena, server, "histograms");
    for (size_t i = 0; i < SERVER_HISTOGRAMS; i++) {
        if (buckets.edges[i] != NULL) {
            add_histogram(arena, json_at(json_at(metrics, "histograms"), HISTOGRAMS[i][0]),
                          buckets.counts[i], json_add_object(arena, histograms, HISTOGRAMS[i][0]));
        }
    }
    return true;
}

static void add_pair(Arena *arena, Table *table, ShowFunction *show, const cJSON *pair)
{
    table_cell(table, "%s", show(arena, json_number_at(pair, "observed", NAN)));
    table_cell(table, "%s", show(arena, json_number_at(pair, "simulated", NAN)));
}

void server_comparison_render(Page *page, const cJSON *result)
{
    Arena *arena = page->arena;
    const cJSON *server = json_at(result, "server");
    if (server == NULL) {
        return;
    }
    page_gap(page);
    Table *table = table_create(page);
    table_row(table, "The server's own metrics");
    table_cell(table, "server");
    table_cell(table, "replay");
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        table_row(table, "%s", FIGURES[i].label);
        add_pair(arena, table, FIGURES[i].show,
                 json_at(json_at(server, "figures"), FIGURES[i].key));
    }
    for (size_t i = 0; i < SERVER_HISTOGRAMS; i++) {
        const cJSON *bucket = NULL;
        double from_s = 0;
        cJSON_ArrayForEach (
            bucket, json_at(json_at(json_at(server, "histograms"), HISTOGRAMS[i][0]), "buckets")) {
            const double until_s = json_number_at(bucket, "le", NAN);
            if (fmax(json_number_at(bucket, "observed", 0),
                     json_number_at(bucket, "simulated", 0)) >= MIN_SHARE_SHOWN) {
                table_row(table, "%s %s%s%s", HISTOGRAMS[i][1],
                          isnan(until_s) ? "over " : (from_s > 0 ? "" : "up to "),
                          from_s > 0 ? text_format(arena, "%s%s", show_time(arena, from_s),
                                                   isnan(until_s) ? "" : " to ")
                                     : "",
                          isnan(until_s) ? "" : show_time(arena, until_s));
                add_pair(arena, table, show_share, bucket);
            }
            from_s = until_s;
        }
    }
    table_finish(table);
    page_line(page,
              "A histogram's rows are shares of the requests. The server's KV usage is that at "
              "the moments of its scrapes, and the replay's is a mean.");
}

/* As shares so far, since the buckets differ in width. Empty ones at either end are left out. */
static void draw_histogram(Html *html, const char *name, const cJSON *buckets)
{
    Chart chart = {.title = text_format(html->arena, "%s, on the server and in the replay", name),
                   .x = {.title = name, .show = show_time, .may_be_log = true},
                   .y = {.title = "Requests within it", .show = show_share}};
    ChartSeries *server = chart_series(html, &chart, "server", "c1", DRAW_LINE_AND_DOTS);
    ChartSeries *replay = chart_series(html, &chart, "replay", "c0", DRAW_LINE_AND_DOTS);
    double observed = 0;
    double simulated = 0;
    const cJSON *bucket = NULL;
    cJSON_ArrayForEach (bucket, buckets) {
        const bool is_complete = fmin(observed, simulated) > 1 - MIN_SHARE_SHOWN;
        const double edge_s = json_number_at(bucket, "le", NAN);
        observed += json_number_at(bucket, "observed", 0);
        simulated += json_number_at(bucket, "simulated", 0);
        if (!is_complete && fmax(observed, simulated) >= MIN_SHARE_SHOWN) {
            chart_point(html, server, (ChartPoint){.x = edge_s, .y = observed});
            chart_point(html, replay, (ChartPoint){.x = edge_s, .y = simulated});
        }
    }
    chart_finish(html, &chart);
}

void server_comparison_draw(Html *html, const cJSON *result)
{
    html_open_section(html, "The server's own histograms", "halves");
    for (size_t i = 0; i < SERVER_HISTOGRAMS; i++) {
        draw_histogram(
            html, HISTOGRAMS[i][1],
            json_at(json_at(json_at(result, "server.histograms"), HISTOGRAMS[i][0]), "buckets"));
    }
    html_close_section(html);
}
