/* vLLM measures its overheads at start-up. The formulas here follow what version 0.19 logged. */
#include "models/memory_budget.h"

#include <math.h>

#include "sim/base/numbers.h"

static const double SAMPLER_BYTES_PER_LOGIT = 14.5; /* float32 copies, and a sort's indices */
static const double BUFFER_BYTES = 0.04 * BYTES_PER_GIB;
static const double RUNTIME_BYTES = 0.25 * BYTES_PER_GIB;
static const double PARALLEL_RUNTIME_BYTES =
    2.1 * BYTES_PER_GIB; /* with the all-reduce's buffers */
static const double GRAPH_BYTES = 0.2 * BYTES_PER_GIB;
static const double GRAPH_BYTES_PER_LAYER = 0.02 * BYTES_PER_GIB;
static const double LARGEST_GRAPH_TOKENS = 512;

/* The highest of three moments: a full batch in the widest block, the sampler on a full batch, and
 * compilation, which tunes its kernels on a second copy of the embedding table. */
static double activation_peak_bytes(const Deployment *deployment, const MemorySettings *settings,
                                    const Shard *shard)
{
    const Llm *llm = deployment->llm;
    const double ranks = deployment->tensor_parallel_size;
    const double hidden = (double)llm->hidden_size;
    const double tokens = settings->max_num_batched_tokens;
    const double sequences = MIN(settings->max_num_seqs, tokens);
    const double element_bytes = deployment->dtype_bytes;

    const double forward =
        tokens * (3 * (double)llm->feed_width / ranks + 4 * hidden) * element_bytes;
    const double logits = shard->head_bytes > 0 ? sequences * (double)llm->vocab_size : 0;
    const double sampler = logits * (SAMPLER_BYTES_PER_LOGIT + element_bytes - 2) +
                           (tokens + sequences) * hidden * element_bytes;
    const double expert_width = (double)llm->expert_width / ranks;
    const double expert_workspace = tokens * (double)llm->experts_per_token * element_bytes *
                                    (MAX(expert_width, hidden) + MAX(2 * expert_width, hidden));
    return MAX(MAX(forward, sampler) + expert_workspace, shard->embedding_bytes) + BUFFER_BYTES;
}

/* Graphs are captured for batches of up to twice max_num_seqs. */
static double cudagraph_bytes(const MemorySettings *settings, const Shard *shard)
{
    const double largest = MIN(2.0 * settings->max_num_seqs, settings->max_num_batched_tokens);
    return GRAPH_BYTES +
           GRAPH_BYTES_PER_LAYER * (double)shard->layers * MIN(1, largest / LARGEST_GRAPH_TOKENS);
}

static MemoryBudget stage_budget(const Deployment *deployment, const MemorySettings *settings,
                                 int32_t stage)
{
    const Llm *llm = deployment->llm;
    const int32_t ranks = deployment->tensor_parallel_size;
    Shard shard = deployment_shard(deployment, stage);
    shard.kv_bytes_per_token +=
        shard.head_bytes > 0 ? settings->draft.kv_bytes_per_token / ranks : 0;
    const int64_t total_bytes = deployment->gpu != NULL ? deployment->gpu->memory_bytes : 0;
    const int64_t requested_bytes =
        (int64_t)ceil((double)total_bytes * settings->gpu_memory_utilization);
    const int64_t rotary_bytes =
        llm->max_position * llm->head_dim * (int64_t)deployment->dtype_bytes;
    const double adapter_bytes =
        (double)settings->max_loras *
        (double)deployment_adapter_bytes(deployment, settings->max_lora_rank);
    MemoryBudget budget = {
        .total_bytes = total_bytes,
        .headroom_bytes = total_bytes - requested_bytes,
        .weight_bytes = shard.weight_bytes + rotary_bytes,
        .adapter_bytes = llround(MIN(adapter_bytes, MAX_SIZE_BYTES)),
        .draft_bytes = shard.head_bytes > 0 ? settings->draft.weight_bytes / ranks : 0,
        .activation_bytes =
            llround(MIN(activation_peak_bytes(deployment, settings, &shard), MAX_SIZE_BYTES)),
        .runtime_bytes = llround(ranks > 1 ? PARALLEL_RUNTIME_BYTES : RUNTIME_BYTES),
        .cudagraph_bytes =
            settings->reserve_cudagraph_memory ? llround(cudagraph_bytes(settings, &shard)) : 0,
        .shard = shard};
    budget.kv_bytes = requested_bytes - budget.weight_bytes - budget.adapter_bytes -
                      budget.draft_bytes - budget.activation_bytes - budget.runtime_bytes -
                      budget.cudagraph_bytes;
    return budget;
}

/* Orders stages by tokens that they can hold, and those that do not fit by their shortfall. */
static double room(const MemoryBudget *budget)
{
    const double bytes = (double)budget->kv_bytes;
    const double bytes_per_token = (double)budget->shard.kv_bytes_per_token;
    return bytes <= 0 ? bytes : bytes_per_token > 0 ? bytes / bytes_per_token : INFINITY;
}

MemoryBudget memory_budget(const Deployment *deployment, const MemorySettings *settings)
{
    MemoryBudget tightest = stage_budget(deployment, settings, 0);
    for (int32_t stage = 1; stage < deployment->pipeline_parallel_size; stage++) {
        const MemoryBudget budget = stage_budget(deployment, settings, stage);
        tightest = room(&budget) < room(&tightest) ? budget : tightest;
    }
    return tightest;
}

static int64_t block_bytes(const Shard *shard, int32_t block_size)
{
    return MAX(1, shard->kv_bytes_per_token * block_size);
}

int64_t shard_usable_blocks(const Shard *shard, int64_t kv_bytes, int32_t block_size)
{
    return MAX(0, MIN(kv_bytes / block_bytes(shard, block_size) - 1, KVSIM_MAX_BLOCKS));
}

int64_t shard_state_blocks(const Shard *shard, int32_t block_size)
{
    return ceil_div(shard->state_bytes, block_bytes(shard, block_size));
}
