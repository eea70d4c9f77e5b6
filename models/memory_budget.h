/* Where a GPU's memory goes when vLLM starts, and how many KV blocks are left. */
#ifndef MODELS_MEMORY_BUDGET_H
#define MODELS_MEMORY_BUDGET_H

#include "models/deployment.h"

typedef struct {
    double gpu_memory_utilization;
    int32_t block_size, max_num_seqs, max_num_batched_tokens;
    bool reserve_cudagraph_memory;
    int32_t max_loras, max_lora_rank;
    Shard draft; /* a draft model, whole; zeros if there is none */
} MemorySettings;

/* For the GPU of the pipeline stage that has room for the fewest blocks. The parts add up to
 * `total_bytes`. */
typedef struct {
    int64_t total_bytes;
    int64_t headroom_bytes; /* what gpu_memory_utilization leaves alone */
    int64_t weight_bytes, adapter_bytes, draft_bytes;
    int64_t activation_bytes, runtime_bytes, cudagraph_bytes;
    int64_t kv_bytes; /* negative if the rest does not fit */
    Shard shard;      /* with a draft model's KV */
} MemoryBudget;

/* With no GPU, only `shard` and `weight_bytes` mean anything. */
MemoryBudget memory_budget(const Deployment *deployment, const MemorySettings *settings);

/* The usable blocks in that many bytes of one GPU: vLLM keeps one more as its null block. */
int64_t shard_usable_blocks(const Shard *shard, int64_t kv_bytes, int32_t block_size);
/* The blocks that a hybrid model's fixed state takes for each running request. */
int64_t shard_state_blocks(const Shard *shard, int32_t block_size);

#endif
