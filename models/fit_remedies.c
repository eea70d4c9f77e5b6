/* The changes that would make a demand fit. Declared in fit.h. */
#include "models/fit.h"

#include <string.h>

#include "models/catalogue.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

static const double HIGHEST_SAFE_UTILIZATION = 0.95;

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
    if (startup->longest_len > 0 && fit_starts_and_holds(deployment, &changed, remedies->demand)) {
        text_add(next_remedy(remedies), "--max-model-len %d", changed.max_model_len);
    }
    changed = *remedies->settings;
    while (changed.max_num_seqs / 2 >=
               ceil_div(remedies->demand.concurrency, deployment->data_parallel_size) &&
           llm_count_layers(deployment->llm, MIXER_STATE) > 0) {
        changed.max_num_seqs /= 2;
        if (fit_starts_and_holds(deployment, &changed, remedies->demand)) {
            text_add(next_remedy(remedies), "--max-num-seqs %d", changed.max_num_seqs);
            break;
        }
    }
    changed = *remedies->settings;
    changed.gpu_memory_utilization = HIGHEST_SAFE_UTILIZATION;
    /* Under SGLang, activations live outside that share, and would run out. */
    if (deployment->engine != ENGINE_SGLANG &&
        fit_starts_and_holds(deployment, &changed, remedies->demand)) {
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
        fit_starts_and_holds(&narrow, remedies->settings, remedies->demand)) {
        text_add(next_remedy(remedies), "--kv-cache-dtype fp8");
    }
    const char *const formats[] = {has_fp8 ? "fp8" : "int8", "awq"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        narrow = *deployment;
        if (weight_format_named(formats[i], &narrow.weights, &ignored) &&
            (deployment->weights.bits == 0 || narrow.weights.bits < deployment->weights.bits - 1) &&
            fit_starts_and_holds(&narrow, remedies->settings, remedies->demand)) {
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
           fit_starts_and_holds(&moved, &larger, remedies->demand) &&
           fit_starts_and_holds(&moved, remedies->settings, remedies->demand);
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
