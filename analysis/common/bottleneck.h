/* Reading a run: what limited it, and where its slowest requests spent their time. */
#ifndef ANALYSIS_COMMON_BOTTLENECK_H
#define ANALYSIS_COMMON_BOTTLENECK_H

#include "sim/base/json.h"

typedef enum {
    LIMIT_NOTHING,
    LIMIT_KV_BLOCKS,
    LIMIT_MAX_NUM_SEQS,
    LIMIT_TOKEN_BUDGET,
    LIMIT_GPU_TIME,
    LIMIT_POLICY,
    LIMIT_ADAPTERS,
    LIMIT_TRANSFERS,
    LIMIT_ADMISSION_CONTROL,
    LIMIT_CACHE_THRASHING,
    LIMIT_COUNT
} Limit;

/* The limit, and the evidence for it, over the time that has traffic. */
typedef struct {
    Limit limit;
    double wait_share[KVSIM_WAIT_COUNT];
    double gpu_slack;
    double reprefilled_share; /* of the tokens computed, those of prompts that had been evicted */
    double preemptions;
    double unfit_requests; /* too long for the pool */
    double refusals;       /* attempts */
} Bottleneck;

Bottleneck bottleneck_of(const KvsimConfig *config, const KvsimResult *result);
/* "queueing", "prefill" or "decode"; NULL if no request completed. */
const char *bottleneck_tail(const KvsimResult *result);

/* Adds "limited_by", "gpu_slack", "reprefilled_share", "wait_share", "tail", "overloaded",
 * "queue_growth" and "final_backlog". */
void bottleneck_to_json(Arena *arena, const KvsimConfig *config, const KvsimResult *result,
                        cJSON *run);
/* Adds "gpu_slack" and "wait_share", over that share of the replicas' time. */
void bottleneck_evidence_to_json(Arena *arena, const KvsimConfig *config, const KvsimResult *result,
                                 double paid_share, cJSON *object);

/* ---- In words: bottleneck_text.c ---- */

/* As "limited_by" has it. */
NEVER_NULL const char *limit_key(Limit limit);
/* Of a stored run, for a renderer. */
Bottleneck bottleneck_read(const cJSON *run);
/* "KV blocks", and "requests waited for free blocks 40% of the time". */
NEVER_NULL const char *bottleneck_name(Arena *arena, const Bottleneck *bottleneck);
NEVER_NULL const char *bottleneck_evidence(Arena *arena, const Bottleneck *bottleneck);
/* The two together. */
NEVER_NULL const char *bottleneck_sentence(Arena *arena, const Bottleneck *bottleneck);

#endif
