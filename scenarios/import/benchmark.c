#include "scenarios/import/benchmark.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/text.h"
#include "traces/generator/workload.h"

enum {
    MAX_RUNS = 1000
};

static const double MAX_FAILED_SHARE = 0.02;

/* Each lists one value's keys, between spaces: vLLM's, then SGLang's and AIPerf's. */
static const char REQUESTS[] = "completed request_count.avg";
static const char CLIENTS[] = "max_concurrency input_config.loadgen.concurrency";
static const char RATE[] = "request_rate input_config.loadgen.request_rate";

static const char *const FIGURES_IN_MS[][2] = {
    {"ttft_s.mean", "mean_ttft_ms time_to_first_token.avg"},
    {"tpot_s.mean", "mean_tpot_ms inter_token_latency.avg"},
    {"latency_s.mean", "mean_e2el_ms mean_e2e_latency_ms request_latency.avg"}};

static const char *const PRINTED[][2] = {{"Successful requests:", "completed"},
                                         {"Failed requests:", "failed"},
                                         {"Burstiness factor:", "burstiness"},
                                         {"Maximum request concurrency:", "max_concurrency"},
                                         {"Max request concurrency:", "max_concurrency"},
                                         {"Request rate configured (RPS):", "request_rate"},
                                         {"Traffic request rate:", "request_rate"},
                                         {"Total input tokens:", "total_input_tokens"},
                                         {"Total generated tokens:", "total_output_tokens"},
                                         {"Request throughput (req/s):", "request_throughput"},
                                         {"Mean TTFT (ms):", "mean_ttft_ms"},
                                         {"Mean TPOT (ms):", "mean_tpot_ms"},
                                         {"Mean E2EL (ms):", "mean_e2el_ms"},
                                         {"Mean E2E Latency (ms):", "mean_e2el_ms"}};

const cJSON *benchmark_parse_printed(Arena *arena, const char *text)
{
    cJSON *runs = json_add_array(arena, json_object(arena), "runs");
    cJSON *run = json_object(arena);
    for (int count = 0; *text != '\0' && count <= MAX_RUNS; text += strspn(text, "\r\n")) {
        const size_t length = strcspn(text, "\r\n");
        char *line = text_copy(arena, text, length);
        for (size_t i = 0; i < COUNT_OF(PRINTED); i++) {
            const char *found = strstr(line, PRINTED[i][0]);
            if (found != NULL && json_at(run, PRINTED[i][1]) == NULL) {
                json_add_number(arena, run, PRINTED[i][1],
                                strtod(found + strlen(PRINTED[i][0]), NULL));
            }
        }
        text += length;
        /* The load is printed above the table too, so only the table's last rule ends a run. */
        if ((strstr(line, "========================") != NULL ||
             text[strspn(text, "\r\n")] == '\0') &&
            json_at(run, "completed") != NULL) {
            json_add_copy(arena, runs, NULL, run);
            run = json_object(arena);
            count++;
        }
        arena_free(line);
    }
    return runs;
}

/* Of the first key that holds a finite number above 0; otherwise 0. */
static double number_at(Arena *arena, const cJSON *document, const char *keys)
{
    size_t count = 0;
    char **paths = text_split(arena, keys, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        const double value = json_number_at(document, paths[i],
                                            strtod(json_string_at(document, paths[i], "0"), NULL));
        if (value > 0 && value < 1e15) {
            return value;
        }
    }
    return 0;
}

bool benchmark_is_summary(const cJSON *document)
{
    return (json_at(document, "completed") != NULL &&
            json_at(document, "total_input_tokens") != NULL) ||
           (json_at(document, "request_count.avg") != NULL &&
            json_at(document, "input_sequence_length.avg") != NULL);
}

/* With a cap on concurrency as well as a rate, the one that held the load back decides. */
static void read_load(Server *server, const cJSON *document, BenchmarkRun *run)
{
    Arena *arena = server->arena;
    const double served_per_s =
        number_at(arena, document, "request_throughput request_throughput.avg");
    run->clients = round(number_at(arena, document, CLIENTS));
    run->rate_per_s = number_at(arena, document, RATE);
    if (run->clients > 0 && run->rate_per_s > 0 && served_per_s > 0.9 * run->rate_per_s) {
        run->clients = 0;
    } else if (run->clients > 0) {
        run->rate_per_s = 0;
    } else if (run->rate_per_s == 0) {
        run->clients = run->requests;
        server_assume(server,
                      "%s states no rate or concurrency, so its requests are taken to have "
                      "been sent at once.",
                      run->source);
    }
    run->clients = fmin(run->clients, run->requests);
    /* vLLM's burstiness is the shape of the gamma distribution of the gaps. */
    const double shape = number_at(arena, document, "burstiness");
    run->arrival_cv = run->rate_per_s > 0 && shape > 0 && shape != 1 ? 1 / sqrt(shape) : 0;
}

static void warn_of_failures(Server *server, const cJSON *document, const BenchmarkRun *run)
{
    const double failed = fmax(number_at(server->arena, document, "failed"),
                               number_at(server->arena, document, "num_prompts") - run->requests);
    if (failed > MAX_FAILED_SHARE * run->requests) {
        notes_warn(&server->notes,
                   "%s: %.0f requests failed and %.0f completed, so the server carried less than "
                   "the stated load. Calibrate on a run without failures.",
                   run->source, failed, run->requests);
    }
}

bool benchmark_read(Server *server, const char *name, const cJSON *document, BenchmarkRuns *runs,
                    KvsimError *error)
{
    Arena *arena = server->arena;
    BenchmarkRun run = {.source = name, .requests = round(number_at(arena, document, REQUESTS))};
    run.prompt_tokens =
        round(fmax(number_at(arena, document, "input_sequence_length.avg"),
                   share_of(number_at(arena, document, "total_input_tokens"), run.requests)));
    run.output_tokens =
        round(fmax(number_at(arena, document, "output_sequence_length.avg"),
                   share_of(number_at(arena, document, "total_output_tokens"), run.requests)));
    Text figures = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(FIGURES_IN_MS); i++) {
        const double time_ms = number_at(arena, document, FIGURES_IN_MS[i][1]);
        if (time_ms > 0) {
            text_add(&figures, ",%s=%.5gms", FIGURES_IN_MS[i][0], time_ms);
        }
    }
    if (run.prompt_tokens == 0 || run.output_tokens == 0 || figures.length == 0) {
        return FAIL(error,
                    "%s: a benchmark's summary needs its completed requests, their input and "
                    "output tokens, and a mean TTFT, TPOT or latency",
                    name);
    }
    if (runs->count == MAX_RUNS) {
        return FAIL(error, "%s: there are more benchmark runs than the limit of %d", name,
                    MAX_RUNS);
    }
    run.figures = figures.bytes + 1;
    read_load(server, document, &run);
    warn_of_failures(server, document, &run);
    VECTOR_PUSH(arena, runs, run);
    server_assume(server, "A benchmark's summary has only totals, so each of its requests is given "
                          "the mean lengths, and none shares a prefix.");
    const char *model = json_string_at(document, "model_id",
                                       json_string_at(document, "server_info.model_path", NULL));
    const ServerSource source = {name, TRUST_MANIFEST, false};
    return (model == NULL || server_set_model(server, source, model, error)) &&
           (!text_starts_with(json_string_at(document, "backend", ""), "sglang") ||
            server_set(server, (ServerSource){name, TRUST_ASSUMED, false}, "engine", "sglang",
                       error));
}

/* The empty workload sets aside the scenario's own, with its lengths and reuse. */
const char *benchmark_point(Arena *arena, const BenchmarkRun *run)
{
    return text_format(
        arena, "workload={},%s=%g%s,count=%.0f,prompt_tokens=%.0f,output_tokens=%.0f,%s",
        run->clients > 0 ? "clients" : "rate", run->clients + run->rate_per_s,
        run->arrival_cv > 0 ? text_format(arena, ",arrival_cv=%g", run->arrival_cv) : "",
        run->requests, run->prompt_tokens, run->output_tokens, run->figures);
}

cJSON *benchmark_workload(Arena *arena, const BenchmarkRun *run)
{
    cJSON *workload = json_object(arena);
    json_add_integer(arena, workload, "schema", WORKLOAD_SCHEMA);
    cJSON *arrivals = json_add_object(arena, workload, "arrivals");
    json_add_number(arena, arrivals, run->clients > 0 ? "clients" : "rate",
                    run->clients + run->rate_per_s);
    if (run->arrival_cv > 0) {
        json_add_string(arena, arrivals, "process", "gamma");
        json_add_number(arena, arrivals, "cv", run->arrival_cv);
    }
    json_add_number(arena, workload, "count", run->requests);
    json_add_number(arena, workload, "prompt_tokens", run->prompt_tokens);
    json_add_number(arena, workload, "output_tokens", run->output_tokens);
    return workload;
}
