/* A workload: a description of traffic, read from JSON and checked, and the stream of requests that
 * it stands for. docs/workloads.md describes the file. A workload never changes once read, so
 * threads may each generate from it. */
#ifndef TRACES_GENERATOR_WORKLOAD_H
#define TRACES_GENERATOR_WORKLOAD_H

#include "traces/generator/arrivals.h"
#include "traces/generator/reuse.h"

enum {
    WORKLOAD_SCHEMA = 1
};

/* Things that requests choose among by Zipf's law: system prompts, or adapters. */
typedef struct {
    Weights popularity; /* of none, if its count is 0 */
    uint64_t first_id;  /* the others count up from it */
} Choices;

typedef struct {
    Distribution turns, think_s;
    Distribution followup_tokens; /* zeroed where later turns add what a first turn does */
    int64_t max_context_tokens;
    bool wait_for_reply;
} Conversations;

typedef struct {
    int32_t prompt_tokens, output_tokens;
} LengthPair;

typedef struct {
    Distribution prompt_tokens, output_tokens, system_tokens;
    const LengthPair *lengths; /* drawn together, in place of the first two; may be NULL */
    Weights length_weights;
    Choices system_prompts, adapters;
    bool converses;
    Conversations conversations;
    int64_t priority, max_tokens;
} Tenant;

/* Arrivals, and the tenants that share them. */
typedef struct {
    Arrivals arrivals;
    size_t *tenants;
    Weights shares;
} ArrivalStream;

typedef struct {
    int64_t count;     /* 0 is no limit */
    double duration_s; /* infinite is no limit */
    Tenant *tenants;
    size_t tenant_count;
    ArrivalStream *flows;
    size_t flow_count;
    AssumedReuse reuse; /* off if its hit rate is 0 */
} Workload;

bool workload_read(Arena *arena, const cJSON *document, Workload *workload, KvsimError *error);

/* Whether any of its prompts can share a prefix. */
bool workload_has_identity(const Workload *workload);
/* Whether any request waits for another to end. */
bool workload_has_followers(const Workload *workload);
/* The size of its closed loop, or 0. */
int64_t workload_clients(const Workload *workload);

/* Its requests. Memory follows the conversations that are open, not the count. The source cannot
 * rewind: make another with the same seed. */
KvsimSource workload_source(Arena *arena, const Workload *workload, uint64_t seed);

typedef struct {
    const char *file_name; /* the preset's name, and ".json" */
    const char *text;
} Preset;

/* NULL past the last. */
const Preset *preset_at(size_t index);

#endif
