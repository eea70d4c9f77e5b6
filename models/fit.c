#include "models/fit.h"

#include <string.h>

#include "models/catalogue.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    GPUS_PER_MACHINE = 8,
    MAX_STAGES = 32,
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

/* A window need not start at the start of a block, so it can take one more. */
double fit_request_bytes(const Shard *shard, int32_t block_size, Demand demand)
{
    const int64_t blocks = ceil_div(demand.context_tokens, block_size);
    const int64_t window_blocks = ceil_div(demand.window_tokens, block_size) + 1;
    const int64_t freed_blocks = demand.window_tokens > 0 ? MAX(0, blocks - window_blocks) : 0;
    const int64_t held_blocks = blocks + shard_state_blocks(shard, block_size);
    return block_size * ((double)held_blocks * (double)shard->kv_bytes_per_token -
                         (double)freed_blocks * (double)shard->sliding_bytes_per_token);
}

double fit_shortfall_bytes(const MemoryBudget *budget, int32_t block_size, Demand demand)
{
    const double null_block_bytes = (double)budget->shard.kv_bytes_per_token * block_size;
    return (double)demand.concurrency * fit_request_bytes(&budget->shard, block_size, demand) +
           null_block_bytes - (double)budget->kv_bytes;
}

static bool fits(const Deployment *deployment, const MemorySettings *settings, Demand demand)
{
    const MemoryBudget budget = memory_budget(deployment, settings);
    return fit_shortfall_bytes(&budget, settings->block_size, demand) <= 0;
}

bool fit_fewest_gpus(const Deployment *deployment, const MemorySettings *settings, Demand demand,
                     bool may_pipeline, Deployment *fewest)
{
    const int32_t most_stages = may_pipeline ? MAX_STAGES : 1;
    for (int32_t gpus = 1; gpus <= GPUS_PER_MACHINE * most_stages; gpus++) {
        for (int32_t ranks = GPUS_PER_MACHINE; ranks >= 1; ranks--) {
            KvsimError ignored;
            *fewest = *deployment;
            fewest->tensor_parallel_size = ranks;
            fewest->pipeline_parallel_size = gpus / ranks;
            if (gpus % ranks == 0 && gpus / ranks <= most_stages &&
                deployment_check_split(fewest, &ignored) && fits(fewest, settings, demand)) {
                return true;
            }
        }
    }
    return false;
}

static Text *next_remedy(Text *remedies)
{
    text_add(remedies, "%s", remedies->length > 0 ? ", or " : "");
    return remedies;
}

static void offer_more_gpus(Text *remedies, const Deployment *deployment,
                            const MemorySettings *settings, Demand demand, bool may_pipeline)
{
    Deployment split;
    if (fit_fewest_gpus(deployment, settings, demand, false, &split) ||
        (may_pipeline && fit_fewest_gpus(deployment, settings, demand, true, &split))) {
        text_add(next_remedy(remedies), "--tensor-parallel-size %d", split.tensor_parallel_size);
        if (split.pipeline_parallel_size != deployment->pipeline_parallel_size) {
            text_add(remedies, " --pipeline-parallel-size %d", split.pipeline_parallel_size);
        }
    }
}

static void offer_fewer_bits(Text *remedies, const Deployment *deployment,
                             const MemorySettings *settings, Demand demand)
{
    const bool has_fp8 = deployment->gpu->fp8_flops > 0;
    Deployment narrow = *deployment;
    narrow.kv_element_bytes = 1;
    if (has_fp8 && fits(&narrow, settings, demand)) {
        text_add(next_remedy(remedies), "--kv-cache-dtype fp8");
    }
    const char *const formats[] = {has_fp8 ? "fp8" : "int8", "awq"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        KvsimError ignored;
        narrow = *deployment;
        if (weight_format_named(formats[i], &narrow.weights, &ignored) &&
            fits(&narrow, settings, demand)) {
            text_add(next_remedy(remedies), "--quantization %s", formats[i]);
            return;
        }
    }
}

static void offer_larger_gpu(Text *remedies, const Deployment *deployment,
                             const MemorySettings *settings, Demand demand)
{
    Gpu smallest = {.memory_bytes = INT64_MAX};
    for (size_t i = 0; i < catalogue_count(CATALOGUE_GPUS); i++) {
        const CatalogueEntry entry = catalogue_entry(remedies->arena, CATALOGUE_GPUS, i);
        KvsimError ignored;
        Gpu gpu;
        if (!gpu_parse(remedies->arena, entry.name, entry.text, strlen(entry.text), &gpu,
                       &ignored)) {
            continue;
        }
        Deployment moved = *deployment;
        moved.gpu = &gpu;
        MemorySettings larger = *settings; /* its default batch limits may be higher */
        larger.max_num_seqs = MAX(settings->max_num_seqs, gpu.max_num_seqs);
        larger.max_num_batched_tokens =
            MAX(settings->max_num_batched_tokens, gpu.max_num_batched_tokens);
        if (gpu.memory_bytes < smallest.memory_bytes && !deployment_emulates_fp8_weights(&moved) &&
            !deployment_emulates_fp8_kv(&moved) && fits(&moved, &larger, demand)) {
            smallest = gpu;
        }
    }
    if (smallest.name != NULL) {
        text_add(next_remedy(remedies), "--gpu %s", smallest.name);
    }
}

const char *fit_remedies(Arena *arena, const Deployment *deployment, const MemorySettings *settings,
                         Demand demand, bool may_pipeline)
{
    Text remedies = {.arena = arena};
    MemorySettings fuller = *settings;
    fuller.gpu_memory_utilization = HIGHEST_SAFE_UTILIZATION;
    if (fits(deployment, &fuller, demand)) {
        text_add(&remedies, "--gpu-memory-utilization %g", HIGHEST_SAFE_UTILIZATION);
    }
    offer_more_gpus(&remedies, deployment, settings, demand, may_pipeline);
    offer_fewer_bits(&remedies, deployment, settings, demand);
    offer_larger_gpu(&remedies, deployment, settings, demand);
    return remedies.bytes;
}
