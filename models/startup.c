#include "models/startup.h"

#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

/* The least that a CUDA context has taken by the time that vLLM looks at the free memory. */
static const double MIN_CONTEXT_BYTES = 0.3 * BYTES_PER_GIB;

/* Orders stages by the blocks that they can hold, and those that do not fit by their shortfall. */
static double room(const MemoryBudget *budget, int64_t block_bytes)
{
    const double bytes = (double)budget->kv_bytes;
    return bytes < 0 ? bytes : block_bytes > 0 ? (bytes + 1) / (double)block_bytes : INFINITY;
}

static void find_tightest_stage(const Deployment *deployment, const EngineSettings *settings,
                                Startup *startup)
{
    const int32_t gpu_block_tokens =
        startup->layout.block_size / deployment->decode_context_parallel_size;
    double min_room = INFINITY;
    startup->model_fits = true;
    for (int32_t stage = 0; stage < deployment->pipeline_parallel_size; stage++) {
        MemoryBudget budget = {0};
        if (deployment->llm != NULL) {
            budget = memory_budget(deployment, settings, stage);
            startup->model_fits &= deployment->gpu == NULL || budget.kv_bytes > 0;
        }
        const int64_t block_bytes =
            startup->layout.block_bytes[stage] + budget.draft_kv_bytes_per_token * gpu_block_tokens;
        const double rank_bytes = (double)startup->rank_block_bytes +
                                  (double)block_bytes * deployment->tensor_parallel_size;
        startup->rank_block_bytes = (int64_t)MIN(rank_bytes, MAX_SIZE_BYTES);
        const MemoryBudget given = {.kv_bytes = settings->kv_cache_memory_bytes};
        const double stage_room = room(given.kv_bytes > 0 ? &given : &budget, block_bytes);
        if (stage == 0 || stage_room < min_room) {
            min_room = stage_room;
            startup->budget = budget;
            startup->stage = stage;
            startup->block_bytes = block_bytes;
        }
    }
}

static int64_t usable_blocks(const Startup *startup, int64_t kv_bytes)
{
    const int64_t blocks = kv_bytes / MAX(1, startup->block_bytes) - startup->null_blocks;
    return MAX(0, MIN(blocks, KVSIM_MAX_BLOCKS));
}

static void size_pool(const Deployment *deployment, const EngineSettings *settings,
                      Startup *startup)
{
    MemoryBudget *budget = &startup->budget;
    const bool has_set_bytes = settings->kv_cache_memory_bytes > 0 && startup->block_bytes > 0;
    startup->null_blocks = deployment_is_vllm(deployment);
    startup->pool_is_set = settings->usable_blocks > 0 || has_set_bytes;
    if (!startup->pool_is_set) {
        const bool has_budget = deployment->llm != NULL && deployment->gpu != NULL;
        startup->kv_blocks = has_budget ? usable_blocks(startup, budget->kv_bytes) : -1;
        return;
    }
    startup->kv_blocks = settings->usable_blocks > 0
                             ? settings->usable_blocks
                             : usable_blocks(startup, settings->kv_cache_memory_bytes);
    const double bytes =
        (double)(startup->kv_blocks + startup->null_blocks) * (double)startup->block_bytes;
    const int64_t kv_bytes = (int64_t)MIN(bytes, MAX_SIZE_BYTES);
    budget->headroom_bytes += budget->kv_bytes - kv_bytes;
    budget->kv_bytes = kv_bytes;
}

typedef int64_t BlocksOfLength(const PoolLayout *layout, const Deployment *deployment,
                               const EngineSettings *settings, int64_t tokens);

static int32_t longest_length(const Deployment *deployment, const EngineSettings *settings,
                              const Startup *startup, BlocksOfLength *blocks_of)
{
    int64_t fits = 0;
    int64_t too_long = 2 * (int64_t)KVSIM_MAX_TOKENS + 1;
    while (too_long - fits > 1) {
        const int64_t middle = (fits + too_long) / 2;
        const bool holds =
            blocks_of(&startup->layout, deployment, settings, middle) <= startup->kv_blocks;
        *(holds ? &fits : &too_long) = middle;
    }
    return (int32_t)fits;
}

static int64_t trained_length(const Deployment *deployment)
{
    return deployment->llm != NULL ? deployment->llm->max_position : 0;
}

static void settle_length(const Deployment *deployment, const EngineSettings *settings,
                          Startup *startup)
{
    const int64_t trained = trained_length(deployment);
    const int64_t longest =
        longest_length(deployment, settings, startup, pool_layout_request_blocks);
    startup->longest_prompt =
        longest_length(deployment, settings, startup, pool_layout_admission_blocks);
    startup->longest_len = (int32_t)MIN(longest, trained > 0 ? trained : KVSIM_MAX_TOKENS);
    startup->max_model_len = settings->max_model_len;
    if (settings->max_model_len == MODEL_LEN_THAT_FITS && startup->kv_blocks >= 0) {
        startup->max_model_len = MAX(1, startup->longest_len);
    } else if (settings->max_model_len <= MODEL_LEN_OF_MODEL) {
        startup->max_model_len = (int32_t)trained;
    }
}

static StartupFault find_state_fault(const Deployment *deployment, const EngineSettings *settings,
                                     const Startup *startup)
{
    if (settings->mamba_cache_mode == KVSIM_STATE_CACHE_ALIGN) {
        if (!settings->enable_chunked_prefill) {
            return STARTUP_STATES_NEED_CHUNKS;
        }
        if (deployment->engine == ENGINE_VLLM_0_19 &&
            startup->layout.block_size > settings->max_num_batched_tokens) {
            return STARTUP_BLOCK_EXCEEDS_BUDGET;
        }
    }
    const bool checks_graphs = deployment->engine == ENGINE_VLLM && !settings->enforce_eager &&
                               deployment->llm != NULL && startup->kv_blocks >= 0;
    return checks_graphs && settings->max_num_seqs > startup->kv_blocks + startup->null_blocks
               ? STARTUP_SEQS_EXCEED_STATES
               : STARTUP_OK;
}

/* SGLang and TensorRT-LLM start with any pool, and turn away the requests that it cannot hold. */
static StartupFault find_length_fault(const Deployment *deployment, const EngineSettings *settings,
                                      const Startup *startup)
{
    const bool is_vllm = deployment_is_vllm(deployment);
    const int64_t trained = trained_length(deployment);
    const int64_t length = MAX(1, startup->max_model_len);
    /* vLLM's test counts its null block. */
    if (is_vllm && startup->kv_blocks > 0 &&
        pool_layout_request_blocks(&startup->layout, deployment, settings, length) >
            startup->kv_blocks + startup->null_blocks) {
        return STARTUP_LENGTH_EXCEEDS_POOL;
    }
    if (trained > 0 && length > trained && deployment->engine != ENGINE_TRTLLM) {
        return STARTUP_LENGTH_EXCEEDS_MODEL;
    }
    return is_vllm && !settings->enable_chunked_prefill && settings->max_num_batched_tokens < length
               ? STARTUP_LENGTH_EXCEEDS_BUDGET
               : STARTUP_OK;
}

static StartupFault find_loading_fault(const Deployment *deployment, const Startup *startup)
{
    const MemoryBudget *budget = &startup->budget;
    if (deployment_split_scales(deployment).width > 0) {
        return STARTUP_SLICE_SPLITS_SCALES;
    }
    if (deployment->gpu == NULL) {
        return STARTUP_OK;
    }
    if (budget->headroom_bytes < 0) {
        return STARTUP_POOL_EXCEEDS_GPU;
    }
    if (deployment_is_vllm_v1(deployment) &&
        (1 - budget->utilization) * (double)budget->total_bytes < MIN_CONTEXT_BYTES) {
        return STARTUP_SHARE_EXCEEDS_FREE_MEMORY;
    }
    return gpu_is(deployment->gpu, "turing") && strcmp(deployment->weights.name, "mxfp4") == 0
               ? STARTUP_GPU_LACKS_KERNELS
               : STARTUP_OK;
}

static StartupFault find_fault(const Deployment *deployment, const EngineSettings *settings,
                               const Startup *startup)
{
    if (startup->kv_blocks == 0) {
        return STARTUP_NO_KV_MEMORY;
    }
    const bool has_state = pool_layout_has(&startup->layout, KVSIM_KV_STATE);
    const StartupFault faults[] = {
        has_state ? find_state_fault(deployment, settings, startup) : STARTUP_OK,
        find_length_fault(deployment, settings, startup),
        deployment->llm != NULL ? find_loading_fault(deployment, startup) : STARTUP_OK};
    StartupFault first = STARTUP_OK;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        first = first == STARTUP_OK || (faults[i] != STARTUP_OK && faults[i] < first) ? faults[i]
                                                                                      : first;
    }
    return first;
}

bool startup_run(const Deployment *deployment, const EngineSettings *settings, Startup *startup,
                 KvsimError *error)
{
    *startup = (Startup){0};
    if (!pool_layout_plan(deployment, settings, &startup->layout, error)) {
        return false;
    }
    find_tightest_stage(deployment, settings, startup);
    size_pool(deployment, settings, startup);
    settle_length(deployment, settings, startup);
    startup->fault = find_fault(deployment, settings, startup);
    return true;
}

static const char *explain_short_pool(Arena *arena, const EngineSettings *settings,
                                      const Startup *startup)
{
    const char *request =
        settings->max_model_len > 0
            ? text_format(arena, "one request of %d tokens", startup->max_model_len)
            : text_format(arena, "one request of the model's own %d tokens",
                          startup->max_model_len);
    if (startup->longest_len == 0) {
        return text_format(arena, "%s does not fit the KV pool, and nor would the shortest",
                           request);
    }
    return text_format(arena,
                       "%s does not fit the KV pool, which holds one of %d tokens. Give "
                       "--max-model-len %d or less, or enlarge the pool",
                       request, startup->longest_len, startup->longest_len);
}

static const char *explain_split_scales(Arena *arena, const Deployment *deployment)
{
    const SplitScales slice = deployment_split_scales(deployment);
    const bool is_expert = slice.module == MODULE_EXPERTS;
    return text_format(arena,
                       "each GPU's slice of %s is %lld wide, which is no multiple of the %d "
                       "weights that share a scale. %s",
                       is_expert ? "an expert" : "a feed-forward block or shared expert",
                       (long long)slice.width, slice.scale_block,
                       is_expert ? "Give --enable-expert-parallel"
                                 : "Lower --tensor-parallel-size");
}

const char *startup_explain(Arena *arena, const Deployment *deployment,
                            const EngineSettings *settings, const Startup *startup)
{
    switch (startup->fault) {
    case STARTUP_NO_KV_MEMORY:
        return "no memory is left for the KV cache";
    case STARTUP_LENGTH_EXCEEDS_POOL:
        return explain_short_pool(arena, settings, startup);
    case STARTUP_LENGTH_EXCEEDS_MODEL:
        return text_format(arena,
                           "a length of %d is above the %lld tokens in the model's config. Lower "
                           "it, or give RoPE scaling with --hf-overrides",
                           startup->max_model_len, (long long)trained_length(deployment));
    case STARTUP_LENGTH_EXCEEDS_BUDGET:
        return text_format(arena,
                           "without chunked prefill, --max-num-batched-tokens (%d) must reach "
                           "--max-model-len (%d)",
                           settings->max_num_batched_tokens, startup->max_model_len);
    case STARTUP_STATES_NEED_CHUNKS:
        return "--mamba-cache-mode align needs chunked prefill. Turn that on, or prefix caching "
               "off";
    case STARTUP_BLOCK_EXCEEDS_BUDGET:
        return text_format(arena,
                           "--mamba-cache-mode align needs a --max-num-batched-tokens of at least "
                           "one block, which is %d tokens",
                           startup->layout.block_size);
    case STARTUP_SEQS_EXCEED_STATES:
        return text_format(arena,
                           "its CUDA graphs need a block for the state of each of --max-num-seqs "
                           "(%d) requests. Give --max-num-seqs %lld or less",
                           settings->max_num_seqs, (long long)startup->kv_blocks);
    case STARTUP_SLICE_SPLITS_SCALES:
        return explain_split_scales(arena, deployment);
    case STARTUP_POOL_EXCEEDS_GPU:
        return "the weights and this pool are more than the GPU has room for";
    case STARTUP_SHARE_EXCEEDS_FREE_MEMORY:
        return "--gpu-memory-utilization asks for more memory than is free beside the CUDA "
               "context. Lower it";
    case STARTUP_GPU_LACKS_KERNELS:
        return "MXFP4 weights need a GPU of the Ampere generation or later";
    default:
        return NULL;
    }
}

double startup_logged_concurrency(const Deployment *deployment, const EngineSettings *settings,
                                  const Startup *startup)
{
    const int64_t blocks = startup->kv_blocks > 0 ? startup->kv_blocks + startup->null_blocks : 0;
    return startup->max_model_len > 0
               ? (double)blocks / (double)pool_layout_request_blocks(&startup->layout, deployment,
                                                                     settings,
                                                                     startup->max_model_len)
               : NAN;
}

int64_t startup_logged_tokens(const Deployment *deployment, const EngineSettings *settings,
                              const Startup *startup)
{
    const int64_t blocks = startup->kv_blocks > 0 ? startup->kv_blocks + startup->null_blocks : 0;
    if (deployment->engine == ENGINE_VLLM && startup->max_model_len > 0) {
        return (int64_t)(startup_logged_concurrency(deployment, settings, startup) *
                         startup->max_model_len);
    }
    return blocks / startup->layout.group_count * startup->layout.block_size;
}

int64_t startup_pool_tokens(const Deployment *deployment, const EngineSettings *settings,
                            const Startup *startup)
{
    return startup->layout.group_count == 1 ? startup->kv_blocks * startup->layout.block_size
                                            : startup_logged_tokens(deployment, settings, startup);
}
