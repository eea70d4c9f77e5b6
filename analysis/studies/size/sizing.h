/* What `size` finds: an engine's start-up, judged against a demand. */
#ifndef ANALYSIS_STUDIES_SIZE_SIZING_H
#define ANALYSIS_STUDIES_SIZE_SIZING_H

#include "models/fit.h"
#include "sim/base/json.h"

typedef struct {
    Deployment deployment;
    EngineSettings settings;
    Demand demand;
} SizeOptions;

typedef struct {
    bool exists;
    Deployment split;
} FewestGpus;

typedef struct {
    Startup startup;
    /* These need a pool, from a GPU or from an option. */
    bool fits;
    const char *refusal; /* why the engine would not start, or NULL */
    int64_t max_concurrency;
    double shortfall_bytes;
    /* These need a GPU. */
    const char *remedies; /* or NULL */
    FewestGpus fewest, fewest_without_pipelining;
} SizeVerdict;

void size_to_json(Arena *arena, const SizeOptions *options, const SizeVerdict *verdict,
                  cJSON *result);

#endif
