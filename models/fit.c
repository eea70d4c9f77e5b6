#include "models/fit.h"

#include <string.h>

#include "models/catalogue.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_SEARCHED_GPUS = 256,
    MAX_SEARCHED_STAGES = 32,
    USUAL_CONTEXT_TOKENS = 8192
};
static const double HIGHEST_SAFE_UTILIZATION = 0.95;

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

static bool fits(const Deployment *deployment, const EngineSettings *settings, Demand demand)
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
        if (fits(split, settings, demand)) {
            return true;
        }
        if (split->weights.scale_block > 0 && !split->enable_expert_parallel) {
            split->enable_expert_parallel = true;
            if (fits(split, settings, demand)) {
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

/* ---- Remedies ---- */

typedef struct {
    Text text;
    const Deployment *deployment;
    const EngineSettings *settings;
    Demand demand;
} RemedyList;

static Text *next_remedy(RemedyList *remedies)
{
    text_add(&remedies->text, "%s", remedies->text.length > 0 ? ", or " : "");
    return &remedies->text;
}

static void offer_other_limits(RemedyList *remedies, const Startup *startup)
{
    const Deployment *deployment = remedies->deployment;
    EngineSettings changed = *remedies->settings;
    changed.max_model_len = startup->longest_len;
    if (startup->longest_len > 0 && fits(deployment, &changed, remedies->demand)) {
        text_add(next_remedy(remedies), "--max-model-len %d", changed.max_model_len);
    }
    changed = *remedies->settings;
    while (changed.max_num_seqs / 2 >=
               ceil_div(remedies->demand.concurrency, deployment->data_parallel_size) &&
           llm_count_layers(deployment->llm, MIXER_STATE) > 0) {
        changed.max_num_seqs /= 2;
        if (fits(deployment, &changed, remedies->demand)) {
            text_add(next_remedy(remedies), "--max-num-seqs %d", changed.max_num_seqs);
            break;
        }
    }
    changed = *remedies->settings;
    changed.gpu_memory_utilization = HIGHEST_SAFE_UTILIZATION;
    /* Under SGLang, activations live outside that share, and would run out. */
    if (deployment->engine != ENGINE_SGLANG && fits(deployment, &changed, remedies->demand)) {
        text_add(next_remedy(remedies), "--gpu-memory-utilization %g", HIGHEST_SAFE_UTILIZATION);
    }
}

static void offer_another_split(RemedyList *remedies)
{
    const Deployment *now = remedies->deployment;
    Deployment split;
    Deployment pipeline;
    const bool has_split =
        fit_fewest_gpus(now, remedies->settings, remedies->demand, false, &split);
    const bool has_pipeline =
        fit_fewest_gpus(now, remedies->settings, remedies->demand, true, &pipeline);
    /* A pipeline is slower for each request, so it must at least halve the GPUs. */
    if (has_pipeline && (!has_split || 2 * deployment_gpus(&pipeline) <= deployment_gpus(&split))) {
        split = pipeline;
    } else if (!has_split) {
        return;
    }
    Text *text = next_remedy(remedies);
    text_add(text, "--tensor-parallel-size %d", split.tensor_parallel_size);
    if (split.data_parallel_size != now->data_parallel_size) {
        text_add(text, " --data-parallel-size %d", split.data_parallel_size);
    }
    if (split.pipeline_parallel_size != now->pipeline_parallel_size) {
        text_add(text, " --pipeline-parallel-size %d", split.pipeline_parallel_size);
    }
    if (split.decode_context_parallel_size != now->decode_context_parallel_size) {
        text_add(text, " --decode-context-parallel-size %d", split.decode_context_parallel_size);
    }
    if (split.enable_expert_parallel != now->enable_expert_parallel) {
        text_add(text, " --%senable-expert-parallel", split.enable_expert_parallel ? "" : "no-");
    }
}

static void offer_fewer_bits(RemedyList *remedies)
{
    const Deployment *deployment = remedies->deployment;
    const bool has_fp8 = deployment->gpu->fp8_flops > 0;
    KvsimError ignored;
    Deployment narrow = *deployment;
    if (has_fp8 && deployment_set_kv_dtype(&narrow, "fp8", &ignored) &&
        fits(&narrow, remedies->settings, remedies->demand)) {
        text_add(next_remedy(remedies), "--kv-cache-dtype fp8");
    }
    const char *const formats[] = {has_fp8 ? "fp8" : "int8", "awq"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        narrow = *deployment;
        if (weight_format_named(formats[i], &narrow.weights, &ignored) &&
            (deployment->weights.bits == 0 || narrow.weights.bits < deployment->weights.bits - 1) &&
            fits(&narrow, remedies->settings, remedies->demand)) {
            text_add(next_remedy(remedies), "--quantization %s", formats[i]);
            return;
        }
    }
}

/* Another GPU may have higher default batch limits, or another meaning of "fp8". */
static bool fits_on(const RemedyList *remedies, const Gpu *gpu)
{
    Deployment moved = *remedies->deployment;
    moved.gpu = gpu;
    EngineSettings larger = *remedies->settings;
    const bool is_huge = (double)gpu->memory_bytes >= LARGEST_GPU_GIB * BYTES_PER_GIB;
    larger.max_num_seqs = MAX(larger.max_num_seqs, gpu->max_num_seqs);
    larger.max_num_batched_tokens =
        MAX(larger.max_num_batched_tokens,
            is_huge ? LARGEST_GPU_BUDGET_TOKENS : gpu->max_num_batched_tokens);
    return deployment_set_kv_dtype(&moved, moved.kv_cache_dtype, &(KvsimError){0}) &&
           !deployment_emulates_fp8_weights(&moved) && !deployment_emulates_fp8_kv(&moved) &&
           fits(&moved, &larger, remedies->demand) &&
           fits(&moved, remedies->settings, remedies->demand);
}

static void offer_larger_gpu(RemedyList *remedies)
{
    Arena *arena = remedies->text.arena;
    Gpu smallest = {.memory_bytes = INT64_MAX};
    for (size_t i = 0; i < catalogue_count(CATALOGUE_GPUS); i++) {
        const CatalogueEntry entry = catalogue_entry(arena, CATALOGUE_GPUS, i);
        Gpu gpu;
        if (gpu_parse(arena, entry.name, entry.text, strlen(entry.text), &gpu, &(KvsimError){0}) &&
            gpu.memory_bytes < smallest.memory_bytes && fits_on(remedies, &gpu)) {
            smallest = gpu;
        }
    }
    if (smallest.name != NULL) {
        text_add(next_remedy(remedies), "--gpu %s", smallest.name);
    }
}

const char *fit_remedies(Arena *arena, const Deployment *deployment, const EngineSettings *settings,
                         Demand demand)
{
    RemedyList remedies = {{.arena = arena}, deployment, settings, demand};
    Startup startup;
    if (!startup_run(deployment, settings, &startup, &(KvsimError){0})) {
        return NULL;
    }
    offer_other_limits(&remedies, &startup);
    if (!startup.pool_is_set) {
        offer_another_split(&remedies);
        offer_fewer_bits(&remedies);
        offer_larger_gpu(&remedies);
    }
    return remedies.text.bytes;
}
