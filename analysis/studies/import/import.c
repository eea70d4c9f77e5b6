#include "analysis/studies/import/import.h"

#include <math.h>

#include "analysis/common/outputs.h"
#include "analysis/studies/import/pool.h"
#include "analysis/studies/import/reuse_fit.h"
#include "scenarios/import/files.h"
#include "scenarios/import/measured_workload.h"
#include "scenarios/plan.h"

static const double MIN_HIT_RATE = 0.005;

static bool has(const Server *server, const char *key)
{
    return server_setting(server, key, false) != NULL;
}

static bool take_user_options(const Study *study, Server *server, KvsimError *error)
{
    const ServerSource user = {"the command line", TRUST_USER, false};
    const char *model = scenario_text(study->scenario, "model");
    server_set_options(server, user, study->scenario);
    return model == NULL || server_set_model(server, user, model, error);
}

static bool load_files(const Study *study, ServerFile **files, KvsimError *error)
{
    *files = ARENA_ARRAY(study->arena, ServerFile, study->argument_count);
    for (size_t i = 0; i < study->argument_count; i++) {
        if (!server_file_load(study->arena, study->arguments[i], &(*files)[i], error)) {
            return false;
        }
    }
    return true;
}

/* A lone side of a disaggregated deployment is replayed as replicas that do both phases. */
static void settle_roles(Server *server)
{
    ServerRole *roles = server->roles;
    if (roles[1].has_launch_line && !roles[0].has_launch_line) {
        ServerSetting *count = server_setting(server, "prefill_replicas", false);
        for (size_t i = 0; i < server->settings.count; i++) {
            ServerSetting *setting = &server->settings.items[i];
            setting->source.of_prefillers &= has(server, setting->key);
        }
        if (count != NULL && !has(server, "replicas")) {
            count->key = "replicas";
        }
        roles[0].logged_pool = roles[1].logged_pool;
        roles[0].has_launch_line = true;
        roles[1] = (ServerRole){0};
        server_lacks(server,
                     "The decoders: these files describe only prefillers, which the scenario "
                     "has do both phases.");
    } else if (roles[1].has_launch_line && !has(server, "prefill_replicas")) {
        server_set(server, (ServerSource){"assumed", TRUST_ASSUMED, false}, "prefill-replicas", "1",
                   &(KvsimError){0});
    } else if (!has(server, "prefill_replicas") &&
               (roles[0].is_decode_only || has(server, "local_prefill"))) {
        server_lacks(server,
                     "The prefillers: these files describe a disaggregated deployment without "
                     "them, so the scenario's replicas do both phases.");
    }
    ServerSetting *local = server_setting(server, "local_prefill", false);
    if (local != NULL && !has(server, "prefill_replicas")) {
        local->source.of_prefillers = true; /* so that it is left out with their other settings */
    }
}

static void describe_traffic(Arena *arena, const MeasuredTraffic *traffic, double replayed_hit_rate,
                             cJSON *result)
{
    cJSON *object = json_add_object(arena, result, "traffic");
    json_add_string(arena, object, "from", traffic->source);
    json_add_number(arena, object, "requests", traffic->requests);
    json_add_number(arena, object, "duration_s", traffic->duration_s);
    json_add_number(arena, object, "requests_per_s", traffic->rate_per_s);
    json_add_number(arena, object, "mean_prompt_tokens",
                    json_number_at(traffic->prompt_tokens, "mean", NAN));
    json_add_number(arena, object, "mean_output_tokens",
                    json_number_at(traffic->output_tokens, "mean", NAN));
    json_add_number(arena, object, "prefix_hit_rate", traffic->hit_rate);
    json_add_number(arena, object, "replayed_hit_rate", replayed_hit_rate);
}

/* A trace is better than metrics, and those are better than a benchmark. */
static void settle_traffic(Server *server, const ServerEvidence *evidence, cJSON *result)
{
    Arena *arena = server->arena;
    const MeasuredTraffic *traffic = &evidence->traffic;
    const BenchmarkRuns *runs = &evidence->benchmarks;
    const char *const last_run = runs->count > 0 ? runs->items[runs->count - 1].source : NULL;
    cJSON *workload = traffic->requests > 0 && !has(server, "trace")
                          ? measured_workload(server, traffic, import_context_tokens(server))
                          : NULL;
    double replayed_hit_rate = NAN;
    if (workload != NULL) {
        server_set_json(server, (ServerSource){traffic->source, TRUST_RUNNING, false}, "workload",
                        workload);
        if (traffic->hit_rate >= MIN_HIT_RATE) {
            replayed_hit_rate = reuse_fit(server, traffic, workload);
        } else if (isnan(traffic->hit_rate)) {
            server_assume(
                server,
                "The metrics have no counters of cache hits, so no prompt shares a prefix.");
        }
    } else if (last_run != NULL && !has(server, "trace")) {
        server_set_json(server, (ServerSource){last_run, TRUST_RUNNING, false}, "workload",
                        benchmark_workload(arena, &runs->items[runs->count - 1]));
        server_assume(server, "The traffic is that of the last benchmark run, not of real users.");
    }
    if (traffic->requests > 0) {
        describe_traffic(arena, traffic, replayed_hit_rate, result);
    }
    cJSON *points = json_add_array(arena, json_object(arena), "points");
    const char *measured = traffic->rate_per_s > 0 ? measured_point(server) : NULL;
    if (measured != NULL && workload != NULL) {
        json_add_string(arena, points, NULL, measured);
    }
    for (size_t i = 0; i < runs->count && !has(server, "trace"); i++) {
        json_add_string(arena, points, NULL, benchmark_point(arena, &runs->items[i]));
    }
    if (points->child != NULL) {
        server_set_json(
            server,
            (ServerSource){measured != NULL ? traffic->source : last_run, TRUST_RUNNING, false},
            "observed", points);
    }
    if (server->measured->child != NULL) {
        const char *source = traffic->requests > 0 ? traffic->source : "the log";
        server_set_json(server, (ServerSource){source, TRUST_RUNNING, false}, "server_metrics",
                        server->measured);
    }
}

static void list_what_is_missing(Server *server, const ServerEvidence *evidence)
{
    if (!has(server, "model")) {
        if (server->model_name != NULL) {
            server_lacks(server,
                         "The model: %s is not in the catalogue. Import its config.json too, "
                         "or give --model.",
                         server->model_name);
        } else {
            server_lacks(server, "The model: no file names it. Give --model.");
        }
    }
    if (!has(server, "gpu")) {
        server_lacks(server, "The GPU: no file names it. Give --gpu (see `kvsim list gpus`).");
    }
    if (!has(server, "workload") && !has(server, "trace")) {
        server_lacks(server,
                     "The traffic: %s. Import two scrapes of /metrics from a busy time, or "
                     "give other commands --trace or --preset.",
                     evidence->traffic.source != NULL ? "the metrics count no requests"
                                                      : "no file shows any");
    }
    if (!server->roles[0].has_launch_line && !evidence->has_kind[SERVER_FILE_LOG]) {
        server_assume(
            server,
            "No file has the launch line, so what is not listed above has the engine's default.");
    }
    if (!has(server, "engine")) {
        server_assume(server, "No file has vLLM's version, so it is taken to be a current one.");
    }
    if (server_number(server, "replicas", 1) > 1 && !has(server, "router")) {
        server_assume(server, "No file names the router, so replicas take requests in turn; "
                              "--router chooses another.");
    }
}

static const char *most_useful_file(const Server *server, const ServerEvidence *evidence)
{
    const bool *kinds = evidence->has_kind;
    const bool has_traffic = evidence->traffic.requests > 0 || has(server, "trace");
    if (!has(server, "model") && server->model_name != NULL) {
        return "the model's config.json, for its size and its KV cache";
    }
    if (!has(server, "model") ||
        (has_traffic && !server->roles[0].has_launch_line && !kinds[SERVER_FILE_LOG])) {
        return "the server's start-up log, for its model, version, limits and parallelism";
    }
    if (!has_traffic) {
        return "a Prometheus range query of the server's metrics, or two scrapes of /metrics some "
               "minutes apart under load, for the traffic and its latencies";
    }
    if (!has(server, "trace") && evidence->traffic.since_start) {
        return "a second scrape of /metrics, some minutes later, for the load at a busy time";
    }
    if (!kinds[SERVER_FILE_MANIFEST] && !has(server, "replicas")) {
        return "the manifest, for the number of replicas, the GPU and the router";
    }
    if (!kinds[SERVER_FILE_LOG] && server->roles[0].scraped_pool.source == NULL) {
        return "the server's start-up log, for its version and its true KV pool";
    }
    return has(server, "trace")
               ? NULL
               : "a trace of requests, for the bursts and the reuse that metrics do not show";
}

/* Finds now what any other command would refuse. */
static void try_scenario(Server *server, const cJSON *keys)
{
    Arena *arena = arena_child(server->arena);
    Scenario *scenario = scenario_create(arena, "replay");
    Plan plan;
    KvsimError error;
    if (has(server, "model") && has(server, "gpu") &&
        !(scenario_load_json(scenario, keys, NULL, &error) &&
          plan_configure(arena, scenario, &plan, &error))) {
        notes_warn(&server->notes, "The scenario cannot be replayed as it is: %s.", error.message);
    }
    arena_destroy(arena);
}

static void describe_sources(const Server *server, const cJSON *scenario, cJSON *result)
{
    Arena *arena = server->arena;
    cJSON *sources = json_add_object(arena, result, "sources");
    for (size_t i = 0; i < server->settings.count; i++) {
        const ServerSetting *setting = &server->settings.items[i];
        const char *key = text_format(
            arena, "%s%s", setting->source.of_prefillers ? "prefill." : "", setting->key);
        if (json_at(scenario, key) != NULL) {
            json_add_string(arena, sources, key, setting->source.name);
        }
    }
}

bool import_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Server *server = server_create(arena);
    ServerFile *files = NULL;
    ServerEvidence evidence;
    if (!take_user_options(study, server, error) || !load_files(study, &files, error) ||
        !server_files_read(server, files, study->argument_count,
                           scenario_number(study->scenario, "interval"), &evidence, error)) {
        return false;
    }
    *result = result_create(arena, "import", NULL);
    cJSON *list = json_add_array(arena, *result, "files");
    for (size_t i = 0; i < study->argument_count; i++) {
        cJSON *file = json_add_object(arena, list, NULL);
        json_add_string(arena, file, "path", files[i].name);
        json_add_string(arena, file, "kind", server_file_kind_name(files[i].kind));
    }
    json_add_string(arena, *result, "engine_version", server->version);
    settle_roles(server);
    if (!import_pools(server, *result, error)) {
        return false;
    }
    settle_traffic(server, &evidence, *result);
    list_what_is_missing(server, &evidence);
    const cJSON *scenario =
        json_add_copy(arena, *result, "scenario", server_scenario(arena, server));
    const char *path = scenario_text(study->scenario, "out");
    try_scenario(server, scenario);
    describe_sources(server, scenario, *result);
    sentences_to_json(arena, *result, "assumed", &server->assumptions);
    sentences_to_json(arena, *result, "lacks", &server->lacks);
    json_add_string(arena, *result, "most_useful_file", most_useful_file(server, &evidence));
    json_add_string(arena, *result, "out", path);
    notes_to_json(arena, &server->notes, *result);
    return path == NULL ||
           outputs_write(study->outputs, path,
                         text_format(arena, "%s\n", json_print(arena, scenario, true)), error);
}
