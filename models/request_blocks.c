/* The blocks that one request holds in a pool. Declared in pool_layout.h. */
#include "models/pool_layout.h"

#include "sim/base/numbers.h"

/* vLLM's runner for dense models keeps one more batch in flight than there are stages. */
static int64_t batches_in_flight(const Deployment *deployment, const EngineSettings *settings)
{
    const int64_t stages = deployment->pipeline_parallel_size;
    const bool is_dense = deployment->llm == NULL || deployment->llm->experts == 0;
    return stages + (settings->async_scheduling && (stages == 1 || is_dense));
}

/* A request's blocks while `in_flight` of its tokens are being computed. A window need not start at
 * the start of a block, so it can take one more. */
static int64_t blocks_held(const PoolLayout *layout, const EngineSettings *settings, int64_t tokens,
                           int64_t in_flight, int64_t states)
{
    int64_t blocks = 0;
    for (int32_t i = 0; i < layout->group_count; i++) {
        const KvsimKvGroup *group = &layout->groups[i];
        if (group->type == KVSIM_KV_WINDOW) {
            blocks +=
                ceil_div(MIN(group->span_tokens - 1 + in_flight, tokens), group->block_size) + 1;
        } else if (group->type == KVSIM_KV_CHUNKED) {
            blocks += ceil_div(MIN(group->span_tokens + in_flight, tokens), group->block_size);
        } else if (group->type == KVSIM_KV_FULL) {
            blocks += ceil_div(tokens, group->block_size);
        } else {
            blocks += settings->num_speculative_tokens + states;
        }
    }
    return blocks;
}

/* A request holds a second state while it passes from one cached block to the next. */
static int64_t live_states(const EngineSettings *settings)
{
    return settings->mamba_cache_mode == KVSIM_STATE_CACHE_NONE ? 1 : 2;
}

/* Only current vLLM allows for every batch in flight. */
int64_t pool_layout_request_blocks(const PoolLayout *layout, const Deployment *deployment,
                                   const EngineSettings *settings, int64_t tokens)
{
    const int64_t batches =
        deployment->engine == ENGINE_VLLM ? batches_in_flight(deployment, settings) : 1;
    const int64_t states = settings->mamba_cache_mode == KVSIM_STATE_CACHE_ALL
                               ? ceil_div(tokens, layout->block_size)
                               : live_states(settings);
    return blocks_held(layout, settings, tokens, batches * settings->max_num_batched_tokens,
                       states);
}

/* While a later batch is in flight, current vLLM does not free the state at the end of a prefill
 * chunk of several blocks. It stays until the request ends. */
static int64_t kept_states(const PoolLayout *layout, const Deployment *deployment,
                           const EngineSettings *settings, int64_t tokens)
{
    const int64_t chunk_blocks = settings->max_num_batched_tokens / layout->block_size;
    const bool keeps_chunk_ends = settings->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN &&
                                  deployment->engine == ENGINE_VLLM && chunk_blocks > 1 &&
                                  batches_in_flight(deployment, settings) > 1;
    return MAX(live_states(settings),
               keeps_chunk_ends ? 1 + tokens / (chunk_blocks * layout->block_size) : 0);
}

int64_t pool_layout_decode_blocks(const PoolLayout *layout, const Deployment *deployment,
                                  const EngineSettings *settings, int64_t tokens)
{
    const int64_t in_flight =
        batches_in_flight(deployment, settings) * (1 + settings->num_speculative_tokens);
    return blocks_held(layout, settings, tokens, in_flight,
                       kept_states(layout, deployment, settings, tokens));
}

/* 0.19 admits a prompt only if its windows could keep all of it. */
int64_t pool_layout_admission_blocks(const PoolLayout *layout, const Deployment *deployment,
                                     const EngineSettings *settings, int64_t tokens)
{
    EngineSettings charged = *settings;
    if (deployment->engine == ENGINE_VLLM_0_19 && settings->scheduler_reserve_full_isl) {
        charged.max_num_batched_tokens = 2 * KVSIM_MAX_TOKENS;
    }
    return pool_layout_request_blocks(layout, deployment, &charged, tokens);
}
