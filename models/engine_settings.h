/* The options that decide how much KV cache a deployment gets, and how it is laid out. */
#ifndef MODELS_ENGINE_SETTINGS_H
#define MODELS_ENGINE_SETTINGS_H

#include "models/deployment.h"

enum {
    MODEL_LEN_OF_MODEL = 0,
    MODEL_LEN_THAT_FITS = -1
};

typedef struct {
    double gpu_memory_utilization; /* in the engine's own meaning; 0 is its default */
    int32_t block_size;            /* as configured; a model may enlarge it */
    int32_t max_num_seqs, max_num_batched_tokens;
    int32_t max_model_len; /* or one of the values above */
    bool reserve_cudagraph_memory, enforce_eager, async_scheduling;
    bool enable_prefix_caching, enable_chunked_prefill;
    bool scheduler_reserve_full_isl;
    bool disable_hybrid_kv_cache_manager;
    bool only_decodes; /* in a disaggregated fleet */
    KvsimStateCache mamba_cache_mode;
    int32_t num_speculative_tokens;
    int32_t max_loras, max_lora_rank;
    const Llm *draft_llm;       /* or NULL */
    bool drafts_with_own_layer; /* the model's multi-token prediction layer is loaded */

    /* In place of the memory budget; 0 where not given. */
    int64_t usable_blocks, kv_cache_memory_bytes;
    /* In place of the model's own. */
    const KvsimKvGroup *kv_groups;
    int32_t kv_group_count;
    int64_t kv_bytes_per_token;
} EngineSettings;

#endif
