/* Where a GPU's memory goes when an engine starts, and how much is left for the KV cache. */
#ifndef MODELS_MEMORY_BUDGET_H
#define MODELS_MEMORY_BUDGET_H

#include "models/engine_settings.h"

/* Of one GPU. The parts add up to `total_bytes`. */
typedef struct {
    int64_t total_bytes;
    int64_t headroom_bytes; /* what the engine's share of memory leaves alone */
    int64_t weight_bytes, adapter_bytes, draft_bytes;
    int64_t activation_bytes, runtime_bytes, cudagraph_bytes;
    int64_t state_bytes; /* recurrent states, where the engine keeps them outside the KV pool */
    int64_t kv_bytes;    /* negative if the rest does not fit */

    double utilization;               /* the engine's share, as given or by its default */
    int64_t draft_kv_bytes_per_token; /* that a draft model adds to the stage's blocks */
    int64_t state_slots;              /* requests that `state_bytes` lets run; 0 is no limit */
} MemoryBudget;

/* With no GPU, only the weights and the draft's KV mean anything. */
MemoryBudget memory_budget(const Deployment *deployment, const EngineSettings *settings,
                           int32_t stage);

#endif
