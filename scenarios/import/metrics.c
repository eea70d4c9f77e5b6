#include "scenarios/import/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/import/metric_rate.h"

enum {
    MAX_TARGETS = 4096,
    MAX_MODELS = 256,
    FEW_REQUESTS = 200
};

/* A prefiller generates one token for each request. */
static const double MAX_PREFILLER_OUTPUT = 1.01;

static const char OUTPUT_TOKENS[] = "request_generation_tokens_sum generation_tokens_total";

static MetricQuery of_fleet(const char *names)
{
    return (MetricQuery){.names = names};
}

/* ---- Which series count ---- */

/* The model that the other files name, or else the busiest. */
static bool choose_model(Server *server, MetricWindow *window, ServerSource source,
                         KvsimError *error)
{
    const Metrics *metrics = window->metrics;
    cJSON *tokens = json_object(server->arena);
    int count = 0;
    for (size_t i = 0; i < metrics->series.count && count < MAX_MODELS; i++) {
        const MetricSeries *series = &metrics->series.items[i];
        const char *model = json_string_at(series->labels, "model_name", NULL);
        if (model != NULL && cJSON_GetObjectItemCaseSensitive(tokens, model) == NULL) {
            window->model = model;
            json_add_number(server->arena, tokens, model,
                            fmax(metric_increase(window, of_fleet(OUTPUT_TOKENS)), 0));
            count++;
        }
    }
    const cJSON *best = tokens->child;
    for (const cJSON *model = tokens->child; model != NULL; model = model->next) {
        const int named =
            server_has_model(server, model->string) - server_has_model(server, best->string);
        best = named > 0 || (named == 0 && model->valuedouble > best->valuedouble) ? model : best;
    }
    window->model = best != NULL ? best->string : NULL;
    if (best != NULL && count > 1) {
        notes_warn(
            &server->notes,
            "The metrics are of %d models, and only %.200s is taken. --model chooses another.",
            count, window->model);
    }
    return best == NULL || server_set_model(server, source, best->string, error);
}

static void sort_targets(MetricWindow *window)
{
    const Metrics *metrics = window->metrics;
    bool *serves = ARENA_ARRAY(metrics->arena, bool, metrics->targets.count);
    bool any_decodes = false;
    for (size_t i = 0; i < metrics->series.count; i++) {
        const MetricSeries *series = &metrics->series.items[i];
        serves[series->target] |=
            window->model == NULL ||
            strcmp(json_string_at(series->labels, "model_name", ""), window->model) == 0;
        window->targets[series->target].prefills |=
            strcmp(json_string_at(series->labels, "engine_type", ""), "prefill") == 0;
    }
    for (size_t i = 0; i < metrics->targets.count; i++) {
        TargetWindow *target = &window->targets[i];
        const double requests =
            metric_increase(window, (MetricQuery){METRIC_REQUESTS, .target = &i});
        const double outputs = metric_increase(window, (MetricQuery){OUTPUT_TOKENS, .target = &i});
        target->has_points &= serves[i];
        target->counts &= serves[i];
        target->prefills |= requests > 0 && outputs <= MAX_PREFILLER_OUTPUT * requests;
        any_decodes |= target->counts && !target->prefills;
    }
    for (size_t i = 0; !any_decodes && i < metrics->targets.count; i++) {
        window->targets[i].prefills = false;
    }
}

/* Two processes that were each scraped once may be one replica, before and after a restart. */
static void drop_restarted(Server *server, MetricWindow *window)
{
    const Metrics *metrics = window->metrics;
    if (!window->since_start || metrics->targets.count != 2) {
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        const char *before = metrics->scrapes.items[window->targets[i].first.scrape].file;
        const char *after = metrics->scrapes.items[window->targets[1 - i].first.scrape].file;
        if (window->targets[i].last.time_s < metrics->targets.items[1 - i].started_s) {
            notes_warn(&server->notes,
                       "The server restarted between %s and %s, so only the second "
                       "is used.",
                       before, after);
            window->targets[i].counts = window->targets[i].has_points = false;
            return;
        }
        if (i == 1 && !window->has_times && before != after) {
            server_assume(server,
                          "%s and %s are of different processes, which are taken to be two "
                          "replicas. If one server restarted, leave its earlier scrape out.",
                          after, before);
        }
    }
}

/* Of a range query, only those that were still there at its end. */
static double count_targets(const MetricWindow *window, bool prefillers, bool only_counted)
{
    const Metrics *metrics = window->metrics;
    double end_s = -INFINITY;
    double count = 0;
    for (size_t i = 0; i < metrics->targets.count; i++) {
        end_s = window->targets[i].has_points ? fmax(end_s, window->targets[i].last.time_s) : end_s;
    }
    for (size_t i = 0; i < metrics->targets.count; i++) {
        const TargetWindow *target = &window->targets[i];
        const bool left = target->has_points && !window->since_start &&
                          metrics->scrapes.items[target->last.scrape].is_query &&
                          target->last.time_s < end_s;
        count += target->has_points && !left && target->prefills == prefillers &&
                 (target->counts || !only_counted);
    }
    return count;
}

/* ---- The server ---- */

/* How many values a label has among the series of one target, and at least 1. */
static double count_ranks(const MetricWindow *window, const MetricSeries *of, const char *label)
{
    const MetricMatches found =
        metric_select(window, (MetricQuery){of->name, .target = &of->target});
    Map values = {0};
    for (size_t i = 0; i < found.count; i++) {
        const char *rank = json_string_at(found.items[i]->labels, label, "0");
        map_put(window->metrics->arena, &values, strtoull(rank, NULL, 10));
    }
    return fmax((double)values.count, 1);
}

/* Under SGLang's DP attention the ranks divide one TP group, so only the first has its rank 0. */
static bool ranks_share_nothing(const MetricWindow *window, const MetricSeries *of)
{
    const MetricMatches found =
        metric_select(window, (MetricQuery){of->name, .target = &of->target});
    bool apart = false;
    for (size_t i = 0; i < found.count; i++) {
        const cJSON *labels = found.items[i]->labels;
        apart |= strcmp(json_string_at(labels, "dp_rank", "0"), "0") != 0 &&
                 strcmp(json_string_at(labels, "tp_rank", ""), "0") == 0;
    }
    return apart;
}

static bool set_label(Server *server, ServerSource source, const cJSON *labels, const char *label,
                      const char *option, KvsimError *error)
{
    const char *value = json_string_at(labels, label, "None");
    value = strcmp(value, "True") == 0 ? "true" : (strcmp(value, "False") == 0 ? "false" : value);
    return strcmp(value, "None") == 0 || server_set(server, source, option, value, error);
}

static void keep_pool(Server *server, ServerSource source, ServerPool pool)
{
    ServerPool *kept = &server->roles[source.of_prefillers].scraped_pool;
    const double size = pool.blocks + pool.tokens;
    if (kept->source == NULL && size > 0 && size < (double)KVSIM_MAX_BLOCKS) {
        *kept = pool;
    } else if (kept->source != NULL && kept->source != pool.source &&
               fabs(size / (kept->blocks + kept->tokens) - 1) > 0.02) {
        notes_warn(&server->notes,
                   "%s and %s disagree on the KV pool: %.0f against %.0f. The first is used.",
                   kept->source, pool.source, kept->blocks + kept->tokens, size);
    }
}

/* A front end adds up the blocks of its data-parallel ranks, and reports the sum for each. */
static bool read_cache_config(Server *server, const MetricWindow *window, const MetricSeries *info,
                              ServerSource source, KvsimError *error)
{
    const double ranks = count_ranks(window, info, "engine");
    const double blocks = strtod(json_string_at(info->labels, "num_gpu_blocks", "0"), NULL);
    const char *offload_gib = json_string_at(info->labels, "kv_offloading_size", "None");
    keep_pool(server, source, (ServerPool){.source = source.name, .blocks = floor(blocks / ranks)});
    return set_label(server, source, info->labels, "block_size", "block-size", error) &&
           set_label(server, source, info->labels, "cache_dtype", "kv-cache-dtype", error) &&
           set_label(server, source, info->labels, "enable_prefix_caching", "enable-prefix-caching",
                     error) &&
           set_label(server, source, info->labels, "gpu_memory_utilization",
                     "gpu-memory-utilization", error) &&
           (ranks == 1 || server_number(server, "data_parallel_size", 1) > ranks ||
            server_set_number(server, source, "data-parallel-size", ranks, error)) &&
           (!(strtod(offload_gib, NULL) > 0) || server_setting(server, "tier", false) != NULL ||
            server_set(server, source, "tier",
                       text_format(server->arena, "dram:%gGiB", strtod(offload_gib, NULL)), error));
}

static bool read_role(Server *server, const MetricWindow *window, bool prefillers,
                      KvsimError *error)
{
    const MetricMatches pools = metric_select(
        window, (MetricQuery){"cache_config_info max_total_num_tokens", prefillers, NULL});
    const double page = metric_gauge_mean(window, (MetricQuery){"page_size", prefillers, NULL});
    const double host_tokens =
        metric_gauge_mean(window, (MetricQuery){"hicache_host_total_tokens", prefillers, NULL});
    const char *last_file = NULL;
    for (size_t i = 0; i < pools.count; i++) {
        const MetricSeries *series = pools.items[i];
        const MetricPoint *last = &series->points.items[series->points.count - 1];
        const ServerSource source = {window->metrics->scrapes.items[last->scrape].file,
                                     TRUST_RUNNING, prefillers};
        if (source.name == last_file) {
            continue;
        }
        last_file = source.name;
        if (strcmp(series->name, "cache_config_info") == 0) {
            if (!read_cache_config(server, window, series, source, error)) {
                return false;
            }
            continue;
        }
        const double ranks = count_ranks(window, series, "dp_rank");
        const double host_pools = host_tokens / last->value;
        keep_pool(server, source, (ServerPool){.source = source.name, .tokens = last->value});
        if (host_pools > 0 && server_setting(server, "tier", prefillers) == NULL &&
            !server_set(server, source, "tier",
                        text_format(server->arena, "dram:%.4gx", host_pools), error)) {
            return false;
        }
        ServerRole *role = &server->roles[prefillers];
        if (ranks_share_nothing(window, series) &&
            server_setting(server, "data_parallel_size", prefillers) == NULL) {
            role->replicas_per_pod = ranks;
        }
        if ((page >= 1 && !server_set_number(server, source, "block-size", round(page), error)) ||
            (ranks > 1 && role->replicas_per_pod == 0 &&
             !server_set_number(server, source, "data-parallel-size", ranks, error))) {
            return false;
        }
    }
    return true;
}

/* Without a log, names that only older versions export tell the version. */
static bool read_engine(Server *server, const MetricWindow *window, KvsimError *error)
{
    const Metrics *metrics = window->metrics;
    const ServerSetting *known = server_setting(server, "engine", false);
    const bool was_sglang = strcmp(server_text(server, "engine", ""), "sglang") == 0;
    const char *of_sglang =
        metrics->sglang_file != NULL || !was_sglang ? metrics->sglang_file : known->source.name;
    if (metrics->vllm_file != NULL && of_sglang != NULL) {
        return FAIL(error, "%s is of vLLM, but %s is of SGLang. Import each server on its own",
                    metrics->vllm_file, of_sglang);
    }
    if (metrics->sglang_file != NULL) {
        return server_set(server, (ServerSource){metrics->sglang_file, TRUST_RUNNING, false},
                          "engine", "sglang", error);
    }
    const bool is_v0 = metric_select(window, of_fleet("num_requests_swapped")).count > 0;
    const bool is_old =
        metric_select(window, of_fleet("gpu_cache_usage_perc time_per_output_token_seconds_count "
                                       "prompt_tokens_recomputed_total"))
            .count > 0;
    const ServerSource source = {
        text_format(server->arena, "%s, by the names of its metrics", metrics->vllm_file),
        TRUST_ASSUMED, false};
    return (!is_v0 && !is_old) ||
           server_set(server, source, "engine", is_v0 ? "vllm-v0" : "vllm-0.19", error);
}

/* Fewer replicas may have been scraped than there are. Returns the fleet's load over theirs. */
static bool read_replicas(Server *server, const MetricWindow *window, ServerSource source,
                          double *scale, KvsimError *error)
{
    const double in_pod = fmax(server->roles[0].replicas_per_pod, 1);
    const double seen = count_targets(window, false, false) * in_pod;
    const double prefillers =
        count_targets(window, true, false) * fmax(server->roles[1].replicas_per_pod, 1);
    const double counted = count_targets(window, false, true) * in_pod;
    /* Each node of a data-parallel replica may have a /metrics of its own. */
    const MetricMatches gauges =
        metric_select(window, of_fleet("num_requests_running cache_config_info"));
    const double ranks =
        gauges.count > 0 ? count_ranks(window, gauges.items[0], "engine") : INFINITY;
    const double parts = fmax(server_number(server, "data_parallel_size", 1) / ranks, 1);
    if (ceil(seen / parts) > server_number(server, "replicas", 1) &&
        !server_set_number(server, source, "replicas", ceil(seen / parts), error)) {
        return false;
    }
    const double replicas = server_number(server, "replicas", 1);
    *scale = counted > 0 ? replicas * parts / counted : 1;
    if (*scale > 1) {
        server_assume(server,
                      "The metrics cover %.3g of %.0f replicas, and the others are taken "
                      "to carry the same load.",
                      counted / parts, replicas);
    }
    return prefillers == 0 || server_setting(server, "prefill_replicas", false) != NULL ||
           server_set_number(server, source, "prefill-replicas", prefillers, error);
}

/* ---- The traffic ---- */

static const cJSON *lengths_of(const MetricWindow *window, const char *histograms,
                               const char *counter, double requests)
{
    cJSON *lengths = metric_histogram(window, of_fleet(histograms));
    const double tokens = metric_increase(window, of_fleet(counter));
    if (lengths == NULL && tokens > 0) {
        lengths = json_object(window->metrics->arena);
        json_add_number(window->metrics->arena, lengths, "mean", tokens / requests);
    }
    return lengths;
}

/* A decoder counts what it pulls as cached, so reuse is taken from where prompts are computed. */
static double hit_rate_of(const Server *server, const MetricWindow *window)
{
    const bool split = count_targets(window, true, true) > 0;
    const char *const pairs[][2] = {
        {"prefix_cache_hits_total gpu_prefix_cache_hits_total",
         "prefix_cache_queries_total gpu_prefix_cache_queries_total"},
        {"cached_tokens_total prompt_tokens_cached_total", "prompt_tokens_total"}};
    const double external =
        metric_increase(window, (MetricQuery){"external_prefix_cache_hits_total", split, NULL});
    const bool has_tier = server_setting(server, "tier", false) != NULL &&
                          (split || server_setting(server, "prefill_replicas", false) == NULL);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const double hits = metric_increase(window, (MetricQuery){pairs[i][0], split, NULL});
        const double queries = metric_increase(window, (MetricQuery){pairs[i][1], split, NULL});
        if (hits >= 0 && queries > 0) {
            return fmin((hits + (i == 0 && has_tier ? fmax(external, 0) : 0)) / queries, 1);
        }
    }
    return metric_gauge_mean(window, of_fleet("gpu_prefix_cache_hit_rate"));
}

static void set_measured(Server *server, const char *key, double value)
{
    if (!isnan(value)) {
        cJSON_DeleteItemFromObjectCaseSensitive(server->measured, key);
        json_add_number(server->arena, server->measured, key, value);
    }
}

/* vLLM records a TPOT of 0 for a request of one token, which has none. */
static void drop_one_token_requests(cJSON *tpot, const cJSON *outputs)
{
    const cJSON *count = NULL;
    double samples = 0;
    cJSON_ArrayForEach (count, json_at(tpot, "counts")) {
        samples += count->valuedouble;
    }
    const cJSON *ones = cJSON_GetArrayItem(json_at(outputs, "counts"), 0);
    cJSON *shortest = cJSON_GetArrayItem(json_at(tpot, "counts"), 0);
    if (shortest == NULL ||
        cJSON_GetNumberValue(cJSON_GetArrayItem(json_at(outputs, "le"), 0)) != 1) {
        return;
    }
    double excess = samples;
    for (count = ones->next; count != NULL; count = count->next) {
        excess -= count->valuedouble;
    }
    excess = fmin(excess, fmin(ones->valuedouble, shortest->valuedouble));
    if (excess > 0 && excess < samples) {
        cJSON *mean = cJSON_GetObjectItemCaseSensitive(tpot, "mean");
        cJSON_SetNumberHelper(mean, mean->valuedouble * samples / (samples - excess));
        cJSON_SetNumberHelper(shortest, shortest->valuedouble - excess);
    }
}

static void keep_measurements(Server *server, const MetricWindow *window,
                              const MeasuredTraffic *traffic)
{
    /* time_per_output_token_seconds was the gap between tokens, before it was renamed. */
    static const struct {
        const char *figure, *names;
        bool of_decode_alone;
    } latencies[] = {{"ttft_s", "time_to_first_token_seconds", false},
                     {"tpot_s", "request_time_per_output_token_seconds", true},
                     {"itl_s", "inter_token_latency_seconds time_per_output_token_seconds", true},
                     {"latency_s", "e2e_request_latency_seconds", false},
                     {"queue_delay_s", "request_queue_time_seconds queue_time_seconds", false},
                     {"prefill_s", "request_prefill_time_seconds", false}};
    /* A decoder's own clock starts after the prefill. */
    const bool split = server_setting(server, "prefill_replicas", false) != NULL ||
                       server->roles[0].is_decode_only;
    cJSON *histograms = json_add_object(server->arena, server->measured, "histograms");
    for (size_t i = 0; i < COUNT_OF(latencies); i++) {
        const cJSON *histogram = metric_histogram(window, of_fleet(latencies[i].names));
        if (histogram != NULL && (!split || latencies[i].of_decode_alone)) {
            json_add_copy(server->arena, histograms, latencies[i].figure, histogram);
        }
    }
    drop_one_token_requests(cJSON_GetObjectItemCaseSensitive(histograms, "tpot_s"),
                            traffic->output_tokens);
    set_measured(server, "prefix_hit_rate", traffic->hit_rate);
    set_measured(server, "kv_usage",
                 metric_gauge_mean(
                     window, of_fleet("kv_cache_usage_perc gpu_cache_usage_perc token_usage")));
    set_measured(
        server, "preemptions_per_request",
        metric_increase(window, of_fleet("num_preemptions_total num_retracted_requests_total")) /
            traffic->requests);
}

static const char *source_name(const Metrics *metrics)
{
    const char *first = metrics->scrapes.items[0].file;
    const char *last = metrics->scrapes.items[metrics->scrapes.count - 1].file;
    return first == last ? first
                         : text_format(metrics->arena, "%s %s %s", first,
                                       metrics->scrapes.count == 2 ? "and" : "to", last);
}

bool metrics_read(Server *server, Metrics *metrics, double interval_s, MeasuredTraffic *traffic,
                  KvsimError *error)
{
    const ServerSource source = {source_name(metrics), TRUST_RUNNING, false};
    if (metrics->targets.count > MAX_TARGETS) {
        return FAIL(error, "%s: the metrics are of more servers than the limit of %d", source.name,
                    MAX_TARGETS);
    }
    MetricWindow window = metric_window_create(metrics);
    double scale = 1;
    if (!read_engine(server, &window, error) || !choose_model(server, &window, source, error)) {
        return false;
    }
    sort_targets(&window);
    drop_restarted(server, &window);
    if (!read_role(server, &window, false, error) || !read_role(server, &window, true, error) ||
        !read_replicas(server, &window, source, &scale, error)) {
        return false;
    }
    const double requests = fmax(metric_increase(&window, of_fleet(METRIC_REQUESTS)), 0);
    *traffic = (MeasuredTraffic){
        .source = source.name, .requests = requests, .since_start = window.since_start};
    if (requests == 0) {
        return true;
    }
    if (requests < FEW_REQUESTS) {
        notes_warn(&server->notes,
                   "The metrics cover only %.0f requests, so the workload is rough. "
                   "Scrape further apart.",
                   requests);
    }
    metric_rate_measure(server, &window, interval_s, traffic);
    traffic->rate_per_s *= scale;
    traffic->prompt_tokens = lengths_of(&window, "request_prompt_tokens prompt_tokens_histogram",
                                        "prompt_tokens_total", requests);
    traffic->output_tokens =
        lengths_of(&window, "request_generation_tokens generation_tokens_histogram",
                   "generation_tokens_total", requests);
    traffic->hit_rate = hit_rate_of(server, &window);
    keep_measurements(server, &window, traffic);
    return true;
}
