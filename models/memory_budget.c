/* Engines measure their overheads at start-up. The formulas here follow what vLLM logged. */
#include "models/memory_budget.h"

#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"

#define BYTES_PER_MIB (BYTES_PER_GIB / 1024)

/* Float32 copies of the logits, and a sort's indices. The sampler of 2025 made more of them. */
static const double SAMPLER_BYTES_PER_LOGIT = 14.5;
static const double OLD_SAMPLER_BYTES_PER_LOGIT = 38.5;
static const double BUFFER_BYTES = 0.04 * BYTES_PER_GIB;
static const double IMAGE_INPUT_BYTES = 0.14 * BYTES_PER_GIB;
static const double RUNTIME_BYTES = 0.25 * BYTES_PER_GIB;
static const double CUDA_CONTEXT_BYTES = 0.6 * BYTES_PER_GIB;     /* which vLLM does not charge */
static const double PARALLEL_RUNTIME_BYTES = 2.1 * BYTES_PER_GIB; /* with collectives' buffers */
static const double PLAIN_PARALLEL_RUNTIME_BYTES = 0.55 * BYTES_PER_GIB;
static const double GRAPH_BYTES = 0.2 * BYTES_PER_GIB;
static const double GRAPH_BYTES_PER_LAYER = 0.02 * BYTES_PER_GIB;
static const double LARGEST_GRAPH_TOKENS = 512;
static const double LATENT_WORKSPACE_TOKENS = 65536;

static const double TRTLLM_FREE_MEMORY_FRACTION = 0.9;
static const double SGLANG_STATE_TO_KV_RATIO = 0.9;
static const int64_t SGLANG_SLOTS_PER_CACHED_REQUEST = 3;

/* The GPUs that exchange tokens in an expert layer belong to this many ranks. */
static int32_t expert_ranks(const Deployment *deployment)
{
    return deployment->llm->experts > 0 ? deployment->data_parallel_size : 1;
}

/* A prefill expands a chunk of cached latents into whole keys and values. */
static double latent_workspace_bytes(const Deployment *deployment)
{
    const Llm *llm = deployment->llm;
    double elements = 0;
    for (int64_t i = 0; llm->latent_attention && elements == 0 && i < llm->layer_count; i++) {
        for (int32_t k = 0; k < llm->layers[i].matrix_count; k++) {
            const LlmMatrix *matrix = &llm->layers[i].matrices[k];
            if (matrix->names != NULL && strcmp(matrix->names, LATENT_EXPANSION) == 0) {
                elements = (double)matrix->outputs;
            }
        }
    }
    return LATENT_WORKSPACE_TOKENS * elements * deployment->dtype_bytes /
           deployment->tensor_parallel_size;
}

/* The highest of three moments: a full batch in the widest block, the sampler on a full batch, and
 * compilation, which tunes its kernels on a second copy of the embedding table. Experts keep a
 * workspace throughout (but not in V0), and data-parallel ranks gather all their tokens before and
 * after them. */
static double activation_peak_bytes(const Deployment *deployment, const EngineSettings *settings,
                                    const Shard *shard)
{
    const Llm *llm = deployment->llm;
    const double ranks = deployment->tensor_parallel_size;
    const double hidden = (double)llm->hidden_size;
    const double tokens = settings->max_num_batched_tokens;
    const double sequences = MIN(settings->max_num_seqs, tokens);
    const double element_bytes = deployment->dtype_bytes;

    const double forward =
        tokens * (3 * (double)llm->feed_width / ranks + 4 * hidden) * element_bytes +
        latent_workspace_bytes(deployment);
    const double logits = shard->head_bytes > 0 ? sequences * (double)llm->vocab_size : 0;
    const double logit_bytes = deployment->engine == ENGINE_VLLM_V0 ? OLD_SAMPLER_BYTES_PER_LOGIT
                                                                    : SAMPLER_BYTES_PER_LOGIT;
    const double sampler =
        logits * (logit_bytes + element_bytes - 2) + (tokens + sequences) * hidden * element_bytes;
    const double expert_hidden = (double)llm->expert_hidden_size;
    const double expert_width = (double)llm->expert_width / ranks;
    const double gathered = expert_ranks(deployment) > 1 ? 2 * expert_ranks(deployment) : 0;
    const double expert_elements =
        (double)llm->experts_per_token *
            (MAX(expert_width, expert_hidden) + MAX(2 * expert_width, expert_hidden)) +
        gathered * expert_hidden;
    if (deployment->engine == ENGINE_TRTLLM) {
        /* It samples only the batch that it profiles, which is a few long prompts. */
        return forward + tokens * expert_elements * element_bytes + BUFFER_BYTES;
    }
    const double workspace = tokens * expert_elements * element_bytes;
    const double kept_workspace = deployment->engine == ENGINE_VLLM_V0 ? 0 : workspace;
    const double peak =
        MAX(MAX(forward + workspace, sampler + kept_workspace), shard->embedding_bytes);
    if (llm->tower_parameters == 0 || shard->embedding_bytes == 0) {
        return peak + BUFFER_BYTES;
    }
    /* An image encoder has a moment of its own, and its inputs and outputs stay. */
    return MAX(peak, (double)llm->tower_peak_elements * element_bytes / ranks) + IMAGE_INPUT_BYTES +
           tokens * hidden * element_bytes + BUFFER_BYTES;
}

/* Graphs are captured for batches of up to twice max_num_seqs. */
static double cudagraph_bytes(const EngineSettings *settings, const Shard *shard)
{
    const double largest = MIN(2.0 * settings->max_num_seqs, settings->max_num_batched_tokens);
    return GRAPH_BYTES +
           GRAPH_BYTES_PER_LAYER * (double)shard->layers * MIN(1, largest / LARGEST_GRAPH_TOKENS);
}

static int64_t whole_bytes(double bytes)
{
    return llround(MIN(bytes, MAX_SIZE_BYTES));
}

static int64_t charged_bytes(const MemoryBudget *budget)
{
    return budget->weight_bytes + budget->adapter_bytes + budget->draft_bytes +
           budget->activation_bytes + budget->runtime_bytes + budget->cudagraph_bytes +
           budget->state_bytes;
}

/* ---- Each engine's rule. They set what is charged, and the headroom. ---- */

/* vLLM may take a share of all memory, for everything. */
static void budget_vllm(const Deployment *deployment, const EngineSettings *settings,
                        const Shard *shard, MemoryBudget *budget)
{
    budget->activation_bytes = whole_bytes(activation_peak_bytes(deployment, settings, shard));
    if (settings->reserve_cudagraph_memory) {
        budget->cudagraph_bytes = llround(cudagraph_bytes(settings, shard));
    }
    budget->headroom_bytes =
        budget->total_bytes - (int64_t)ceil((double)budget->total_bytes * budget->utilization);
}

/* The largest decode batch for which SGLang captures a graph. */
static double sglang_graph_batch(double memory_mib, int32_t gpus)
{
    static const struct {
        double below_gib, few_gpus, many_gpus;
    } batches[] = {{20, 8, 8}, {35, 24, 80}, {60, 32, 160}, {160, 256, 512}, {INFINITY, 512, 512}};
    size_t row = 0;
    while (memory_mib >= batches[row].below_gib * 1024) {
        row++;
    }
    return gpus < 4 ? batches[row].few_gpus : batches[row].many_gpus;
}

/* SGLang's own estimate, in MiB, of what activations and graphs need. Its --tp counts the GPUs of
 * all ranks, and its chunk is of all ranks too. */
static double sglang_default_fraction(const Deployment *deployment, const EngineSettings *settings)
{
    const double memory_mib = (double)deployment->gpu->memory_bytes / BYTES_PER_MIB;
    const int32_t ranks = expert_ranks(deployment);
    const int32_t gpus = deployment->tensor_parallel_size * ranks;
    const double chunk = (double)settings->max_num_batched_tokens * ranks;
    const double batch = sglang_graph_batch(memory_mib, gpus);
    const double prefill_graphs = settings->only_decodes ? 0
                                  : chunk <= 4096        ? 34 + chunk / 256
                                                         : 42 + chunk / 512;
    const double active_tokens =
        settings->only_decodes ? batch * (1 + settings->num_speculative_tokens) : chunk;
    double reserved_mib = 512 + 1.5 * MAX(active_tokens, 2048) +
                          128.0 * gpus * deployment->pipeline_parallel_size + 2 * batch +
                          (deployment->llm->latent_attention ? 1536 : 8 * prefill_graphs);
    if (ranks > 1) {
        reserved_mib += batch * ranks * (batch > 300 ? 4.5 : 3);
    }
    if (memory_mib > 60 * 1024) {
        reserved_mib = MAX(reserved_mib, 10240);
    }
    return MAX(0, round(1000 * (1 - reserved_mib / memory_mib)) / 1000);
}

/* SGLang's share is of the memory that was free at first, and is for weights and caches alone. */
static void budget_sglang(const EngineSettings *settings, const Shard *shard, MemoryBudget *budget)
{
    budget->headroom_bytes =
        llround((1 - budget->utilization) * (double)(budget->total_bytes - budget->runtime_bytes));
    const int64_t rest = budget->total_bytes - budget->headroom_bytes - charged_bytes(budget);
    if (shard->state_bytes > 0 && rest > 0) {
        const double share = SGLANG_STATE_TO_KV_RATIO / (1 + SGLANG_STATE_TO_KV_RATIO);
        const int64_t per_request =
            settings->enable_prefix_caching ? SGLANG_SLOTS_PER_CACHED_REQUEST : 1;
        const int64_t slots =
            MAX(per_request, (int64_t)((double)rest * share) / shard->state_bytes);
        budget->state_bytes = slots * shard->state_bytes;
        budget->state_slots = slots / per_request;
    }
}

/* TensorRT-LLM gives the KV cache a share of what is free after everything else. */
static void budget_trtllm(const Deployment *deployment, const EngineSettings *settings,
                          const Shard *shard, MemoryBudget *budget)
{
    budget->activation_bytes = whole_bytes(activation_peak_bytes(deployment, settings, shard));
    budget->cudagraph_bytes = llround(cudagraph_bytes(settings, shard));
    const int64_t free_bytes = MAX(0, budget->total_bytes - charged_bytes(budget));
    budget->headroom_bytes = llround((1 - budget->utilization) * (double)free_bytes);
}

/* A drafter runs on the last stage. A model's own is one more layer like its last. */
static void add_draft(const Deployment *deployment, const EngineSettings *settings,
                      MemoryBudget *budget)
{
    const Llm *llm = deployment->llm;
    if (settings->draft_llm != NULL) {
        Deployment draft = deployment_of_one_gpu(NULL, deployment->engine);
        draft.llm = settings->draft_llm;
        draft.tensor_parallel_size = deployment->tensor_parallel_size;
        (void)deployment_set_types(&draft, deployment->dtype, "auto", deployment->kv_cache_dtype,
                                   &(KvsimError){0});
        const Shard shard = deployment_shard(&draft, 0);
        budget->draft_bytes = shard.weight_bytes;
        budget->draft_kv_bytes_per_token = shard.kv_bytes_per_token;
    } else if (settings->drafts_with_own_layer) {
        const LayerShard layer = deployment_layer(deployment, llm->layer_count - 1);
        for (int module = 0; module < MODULE_COUNT; module++) {
            budget->draft_bytes += llround(layer.modules[module].bytes);
        }
        budget->draft_kv_bytes_per_token =
            llround((layer.kv_bytes_per_token + layer.index_bytes_per_token) /
                    (double)MAX(1, llm->layers[llm->layer_count - 1].compress_ratio));
    }
}

/* GPUs from before Hopper have no symmetric-memory collectives, and vLLM logs far smaller buffers
 * on them. */
static double runtime_bytes(const Deployment *deployment)
{
    const Gpu *gpu = deployment->gpu;
    const bool is_vllm = deployment_is_vllm(deployment);
    if (deployment->tensor_parallel_size * expert_ranks(deployment) == 1) {
        return is_vllm ? RUNTIME_BYTES : CUDA_CONTEXT_BYTES;
    }
    const bool is_older = gpu_is(gpu, "turing") || gpu_is(gpu, "ampere") || gpu_is(gpu, "ada");
    return is_vllm && is_older ? PLAIN_PARALLEL_RUNTIME_BYTES : PARALLEL_RUNTIME_BYTES;
}

static double utilization_of(const Deployment *deployment, const EngineSettings *settings)
{
    if (settings->gpu_memory_utilization > 0) {
        return settings->gpu_memory_utilization;
    }
    return deployment->engine == ENGINE_SGLANG ? sglang_default_fraction(deployment, settings)
                                               : TRTLLM_FREE_MEMORY_FRACTION;
}

MemoryBudget memory_budget(const Deployment *deployment, const EngineSettings *settings,
                           int32_t stage)
{
    const Llm *llm = deployment->llm;
    const Shard shard = deployment_shard(deployment, stage);
    const int64_t rotary_bytes =
        llm->rotary_positions * llm->head_dim * (int64_t)deployment->dtype_bytes;
    MemoryBudget budget = {.weight_bytes = shard.weight_bytes + rotary_bytes};
    if (settings->max_loras > 0) {
        budget.adapter_bytes =
            whole_bytes(settings->max_loras *
                        (double)deployment_adapter_bytes(deployment, settings->max_lora_rank));
    }
    if (stage == deployment->pipeline_parallel_size - 1) {
        add_draft(deployment, settings, &budget);
    }
    if (deployment->gpu == NULL) {
        return budget;
    }
    budget.total_bytes = deployment->gpu->memory_bytes;
    budget.utilization = utilization_of(deployment, settings);
    budget.runtime_bytes = llround(runtime_bytes(deployment));
    if (deployment->engine == ENGINE_VLLM_V0 || deployment->engine == ENGINE_TRTLLM) {
        budget.state_bytes = whole_bytes((double)shard.state_bytes * settings->max_num_seqs);
    }
    if (deployment->engine == ENGINE_SGLANG) {
        budget_sglang(settings, &shard, &budget);
    } else if (deployment->engine == ENGINE_TRTLLM) {
        budget_trtllm(deployment, settings, &shard, &budget);
    } else {
        budget_vllm(deployment, settings, &shard, &budget);
    }
    budget.kv_bytes = budget.total_bytes - budget.headroom_bytes - charged_bytes(&budget);
    return budget;
}
