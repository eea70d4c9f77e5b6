#include "models/fit.h"

#include "sim/base/numbers.h"

enum {
    MAX_SEARCHED_GPUS = 256,
    MAX_SEARCHED_STAGES = 32,
    USUAL_CONTEXT_TOKENS = 8192
};

int64_t fit_default_context(const Llm *llm, int32_t max_model_len)
{
    if (max_model_len > 0) {
        return max_model_len;
    }
    return llm->max_position > 0 ? MIN(llm->max_position, USUAL_CONTEXT_TOKENS)
                                 : USUAL_CONTEXT_TOKENS;
}

/* Requests share one token budget, so only the last to be admitted needs room for a prefill. Giving
 * each of them that room, as the engine does in its log, comes to less only in vLLM 0.19. */
static double blocks_to_hold(const Deployment *deployment, const EngineSettings *settings,
                             const PoolLayout *layout, int64_t tokens, int64_t requests)
{
    const double alone = (double)pool_layout_request_blocks(layout, deployment, settings, tokens);
    const double decoding = (double)pool_layout_decode_blocks(layout, deployment, settings, tokens);
    const double admitted =
        (double)pool_layout_admission_blocks(layout, deployment, settings, tokens);
    return requests == 1 ? alone
                         : MIN((double)requests * MAX(alone, decoding),
                               (double)(requests - 1) * decoding + MAX(admitted, decoding));
}

int64_t fit_concurrency(const Deployment *deployment, const EngineSettings *settings,
                        const Startup *startup, int64_t context_tokens)
{
    int64_t held = 0;
    int64_t too_many = startup->kv_blocks + 1;
    while (too_many - held > 1) {
        const int64_t middle = (held + too_many) / 2;
        const bool holds = blocks_to_hold(deployment, settings, &startup->layout, context_tokens,
                                          middle) <= (double)startup->kv_blocks;
        *(holds ? &held : &too_many) = middle;
    }
    const int64_t slots = startup->budget.state_slots;
    return (slots > 0 ? MIN(held, slots) : held) * deployment->data_parallel_size;
}

double fit_shortfall_bytes(const Deployment *deployment, const EngineSettings *settings,
                           const Startup *startup, Demand demand)
{
    const PoolLayout *layout = &startup->layout;
    const int64_t per_rank = ceil_div(demand.concurrency, deployment->data_parallel_size);
    const double to_hold =
        blocks_to_hold(deployment, settings, layout, demand.context_tokens, per_rank) +
        (double)startup->null_blocks;
    const double to_start = deployment_is_vllm(deployment)
                                ? (double)pool_layout_request_blocks(layout, deployment, settings,
                                                                     startup->max_model_len)
                                : 0;
    const double pool_lacks =
        MAX(to_hold, to_start) * (double)startup->block_bytes - (double)startup->budget.kv_bytes;
    return MAX(0, startup->fault == STARTUP_POOL_EXCEEDS_GPU
                      ? MAX(pool_lacks, (double)-startup->budget.headroom_bytes)
                      : pool_lacks);
}

bool fit_holds(const Deployment *deployment, const EngineSettings *settings, const Startup *startup,
               Demand demand)
{
    const bool is_accepted =
        startup->max_model_len == 0 || demand.context_tokens <= startup->max_model_len;
    return startup->fault == STARTUP_OK && is_accepted &&
           fit_concurrency(deployment, settings, startup, demand.context_tokens) >=
               demand.concurrency;
}

bool fit_starts_and_holds(const Deployment *deployment, const EngineSettings *settings,
                          Demand demand)
{
    KvsimError ignored;
    Startup startup;
    return deployment_check_split(deployment, &ignored) &&
           startup_run(deployment, settings, &startup, &ignored) &&
           fit_holds(deployment, settings, &startup, demand);
}

/* Tries the split as it is, then with whole experts, then with the context spread further. */
static bool fits_in_some_way(Deployment *split, const EngineSettings *settings, Demand demand)
{
    const int32_t ranks = split->tensor_parallel_size;
    for (int32_t context_ranks = 1; ranks % context_ranks == 0; context_ranks *= 2) {
        split->decode_context_parallel_size = context_ranks;
        split->enable_expert_parallel = split->data_parallel_size > 1;
        if (fit_starts_and_holds(split, settings, demand)) {
            return true;
        }
        if (split->weights.scale_block > 0 && !split->enable_expert_parallel) {
            split->enable_expert_parallel = true;
            if (fit_starts_and_holds(split, settings, demand)) {
                return true;
            }
        }
    }
    return false;
}

/* Ranks of a dense model are just replicas, so only a model with experts is given several. A replay
 * has no pipeline of such ranks. */
static bool split_stage(Deployment *split, int32_t gpus, int32_t max_ranks,
                        const EngineSettings *settings, Demand demand)
{
    const int64_t experts = split->llm->experts;
    const bool spreads = experts > 0 && experts % gpus == 0 && split->engine != ENGINE_VLLM_V0 &&
                         split->pipeline_parallel_size == 1;
    for (int32_t ranks = MIN(gpus, max_ranks); ranks >= 1; ranks--) {
        split->tensor_parallel_size = ranks;
        split->data_parallel_size = gpus / ranks;
        if (gpus % ranks == 0 && (ranks == gpus || spreads) &&
            fits_in_some_way(split, settings, demand)) {
            return true;
        }
    }
    return false;
}

static bool search_splits(Deployment *split, int32_t max_ranks, int32_t max_stages,
                          const EngineSettings *settings, Demand demand)
{
    const double weight_bytes = (double)deployment_whole(split).weight_bytes;
    for (int32_t gpus = 1; gpus <= MAX_SEARCHED_GPUS; gpus++) {
        if (weight_bytes > (double)split->gpu->memory_bytes * gpus) {
            continue;
        }
        for (int32_t stages = 1; stages <= MIN(gpus, max_stages); stages++) {
            split->pipeline_parallel_size = stages;
            if (gpus % stages == 0 &&
                split_stage(split, gpus / stages, max_ranks, settings, demand)) {
                return true;
            }
        }
    }
    return false;
}

bool fit_fewest_gpus(const Deployment *deployment, const EngineSettings *settings, Demand demand,
                     bool may_pipeline, Deployment *fewest)
{
    EngineSettings budgeted = *settings;
    budgeted.usable_blocks = 0;
    budgeted.kv_cache_memory_bytes = 0;
    const bool pipelines = may_pipeline && deployment->engine != ENGINE_VLLM_V0 &&
                           settings->num_speculative_tokens == 0;
    const int32_t max_stages = pipelines ? MAX_SEARCHED_STAGES : 1;
    *fewest = *deployment;
    return search_splits(fewest, deployment->gpu->gpus_per_node, max_stages, &budgeted, demand) ||
           search_splits(fewest, MAX_SEARCHED_GPUS, 1, &budgeted, demand);
}
