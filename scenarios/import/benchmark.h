/* A benchmark's summary, which has only totals: the JSON or the printed table of `vllm bench serve`
 * and of SGLang's bench_serving, and AIPerf's JSON. Each run becomes an --observed point. */
#ifndef SCENARIOS_IMPORT_BENCHMARK_H
#define SCENARIOS_IMPORT_BENCHMARK_H

#include "scenarios/import/server.h"

typedef struct {
    const char *source;
    double requests, prompt_tokens, output_tokens; /* the lengths are means */
    double clients, rate_per_s;                    /* one of them is 0 */
    double arrival_cv;                             /* 0 for Poisson arrivals */
    const char *figures;                           /* as --observed takes them */
} BenchmarkRun;

typedef VECTOR(BenchmarkRun) BenchmarkRuns;

/* The runs in a printed report, as an array of objects with the keys of the JSON. */
NEVER_NULL const cJSON *benchmark_parse_printed(Arena *arena, const char *text);
bool benchmark_is_summary(const cJSON *document);
bool benchmark_read(Server *server, const char *name, const cJSON *document, BenchmarkRuns *runs,
                    KvsimError *error);

NEVER_NULL const char *benchmark_point(Arena *arena, const BenchmarkRun *run);
NEVER_NULL cJSON *benchmark_workload(Arena *arena, const BenchmarkRun *run);

#endif
