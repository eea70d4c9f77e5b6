#include <math.h>

#include "analysis/studies/size/sizing.h"
#include "sim/base/numbers.h"

static void add_split(Arena *arena, const Deployment *split, cJSON *object)
{
    json_add_integer(arena, object, "gpus", deployment_gpus(split));
    json_add_integer(arena, object, "tensor_parallel_size", split->tensor_parallel_size);
    json_add_integer(arena, object, "pipeline_parallel_size", split->pipeline_parallel_size);
    json_add_integer(arena, object, "data_parallel_size", split->data_parallel_size);
    json_add_integer(arena, object, "decode_context_parallel_size",
                     split->decode_context_parallel_size);
    json_add_bool(arena, object, "enable_expert_parallel", split->enable_expert_parallel);
}

static void add_model(Arena *arena, const Deployment *deployment, cJSON *result)
{
    const Llm *llm = deployment->llm;
    json_add_string(arena, result, "model", llm->name);
    json_add_string(arena, result, "architecture", llm_describe(arena, llm));
    json_add_string(arena, result, "gpu", deployment->gpu != NULL ? deployment->gpu->name : NULL);
    json_add_string(arena, result, "engine", deployment_engine_name(deployment));
    add_split(arena, deployment, result);
    json_add_string(arena, result, "dtype", deployment->dtype);
    json_add_string(arena, result, "quantization", deployment->weights.name);
    json_add_string(arena, result, "kv_cache_dtype", deployment->kv_cache_dtype);
    json_add_integer(arena, result, "parameters", llm_parameters(llm));
    json_add_integer(arena, result, "active_parameters", llm_active_parameters(llm));
    json_add_integer(arena, result, "weight_bytes", deployment_whole(deployment).weight_bytes);
}

static void add_groups(Arena *arena, const PoolLayout *layout, cJSON *result)
{
    cJSON *groups = json_add_array(arena, result, "kv_groups");
    for (int32_t i = 0; i < layout->group_count; i++) {
        const KvsimKvGroup *group = &layout->groups[i];
        cJSON *object = json_add_object(arena, groups, NULL);
        json_add_string(arena, object, "type", kv_type_name(group->type));
        json_add_number(arena, object, "span_tokens",
                        group->span_tokens > 0 ? (double)group->span_tokens : NAN);
        json_add_number(arena, object, "layers",
                        layout->group_layers[i] > 0 ? (double)layout->group_layers[i] : NAN);
        json_add_integer(arena, object, "block_size", group->block_size);
    }
}

/* For the whole model, but where a key says "per_gpu". */
static void add_kv_sizes(Arena *arena, const SizeOptions *options, const Startup *startup,
                         cJSON *result)
{
    static const char *const modes[] = {[KVSIM_STATE_CACHE_NONE] = "none",
                                        [KVSIM_STATE_CACHE_ALL] = "all",
                                        [KVSIM_STATE_CACHE_ALIGN] = "align"};
    const Deployment *deployment = &options->deployment;
    const Shard whole = deployment_whole(deployment);
    const int64_t gpu_bytes = deployment_shard(deployment, startup->stage).kv_bytes_per_token +
                              startup->budget.draft_kv_bytes_per_token;
    const double requests = (double)options->demand.concurrency;
    const double context = (double)options->demand.context_tokens;
    const double window = (double)deployment->llm->sliding_window;
    const double bytes = requests * context * (double)whole.kv_bytes_per_token;
    const double freed_bytes =
        requests * MAX(0, context - window) * (double)whole.sliding_bytes_per_token;
    const bool has_state = pool_layout_has(&startup->layout, KVSIM_KV_STATE);
    json_add_integer(arena, result, "kv_bytes_per_token", whole.kv_bytes_per_token);
    json_add_integer(arena, result, "kv_bytes_per_token_per_gpu",
                     gpu_bytes / deployment->decode_context_parallel_size);
    json_add_integer(arena, result, "sliding_bytes_per_token", whole.sliding_bytes_per_token);
    json_add_integer(arena, result, "state_bytes_per_request", whole.state_bytes);
    add_groups(arena, &startup->layout, result);
    json_add_string(arena, result, "mamba_cache_mode",
                    has_state ? modes[options->settings.mamba_cache_mode] : NULL);
    json_add_integer(arena, result, "block_size", startup->layout.block_size);
    json_add_integer(arena, result, "block_bytes",
                     startup->rank_block_bytes / deployment_kv_copies(deployment));
    json_add_integer(arena, result, "block_bytes_per_gpu", startup->block_bytes);
    json_add_integer(arena, result, "context", options->demand.context_tokens);
    json_add_integer(arena, result, "concurrency", options->demand.concurrency);
    json_add_number(arena, result, "kv_bytes", bytes);
    json_add_number(arena, result, "kv_bytes_within_windows", bytes - freed_bytes);
    json_add_number(arena, result, "state_bytes", requests * (double)whole.state_bytes);
}

static void add_memory(Arena *arena, const MemoryBudget *budget, cJSON *result)
{
    cJSON *memory = json_add_object(arena, result, "memory");
    json_add_integer(arena, memory, "total_bytes", budget->total_bytes);
    json_add_integer(arena, memory, "headroom_bytes", budget->headroom_bytes);
    json_add_integer(arena, memory, "weight_bytes", budget->weight_bytes);
    json_add_integer(arena, memory, "adapter_bytes", budget->adapter_bytes);
    json_add_integer(arena, memory, "draft_bytes", budget->draft_bytes);
    json_add_integer(arena, memory, "activation_bytes", budget->activation_bytes);
    json_add_integer(arena, memory, "runtime_bytes", budget->runtime_bytes);
    json_add_integer(arena, memory, "cudagraph_bytes", budget->cudagraph_bytes);
    if (budget->state_bytes > 0) {
        json_add_integer(arena, memory, "state_bytes", budget->state_bytes);
    }
    json_add_integer(arena, memory, "kv_bytes", budget->kv_bytes);
}

static void add_pool(Arena *arena, const SizeOptions *options, const SizeVerdict *verdict,
                     cJSON *result)
{
    const Deployment *deployment = &options->deployment;
    const EngineSettings *settings = &options->settings;
    const Startup *startup = &verdict->startup;
    if (startup->kv_blocks < 0) {
        json_add_number(arena, result, "kv_blocks", NAN);
        json_add_number(arena, result, "kv_tokens", NAN);
        json_add_number(arena, result, "max_concurrency", NAN);
        return;
    }
    json_add_integer(arena, result, "kv_blocks", startup->kv_blocks);
    json_add_integer(arena, result, "kv_tokens",
                     startup_pool_tokens(deployment, settings, startup));
    json_add_integer(arena, result, "max_concurrency", verdict->max_concurrency);
    json_add_number(arena, result, "max_model_len",
                    startup->max_model_len > 0 ? (double)startup->max_model_len : NAN);
    json_add_integer(arena, result, "longest_model_len", startup->longest_len);
    cJSON *logged = json_add_object(arena, result, "logged");
    json_add_integer(arena, logged, "num_gpu_blocks",
                     startup->kv_blocks > 0 ? startup->kv_blocks + startup->null_blocks : 0);
    json_add_integer(arena, logged, "kv_cache_tokens",
                     startup_logged_tokens(deployment, settings, startup));
    json_add_number(arena, logged, "max_concurrency",
                    startup_logged_concurrency(deployment, settings, startup));
}

static void add_fewest(Arena *arena, const char *key, const FewestGpus *fewest, cJSON *result)
{
    if (fewest->exists) {
        add_split(arena, &fewest->split, json_add_object(arena, result, key));
    } else {
        json_add_string(arena, result, key, NULL);
    }
}

void size_to_json(Arena *arena, const SizeOptions *options, const SizeVerdict *verdict,
                  cJSON *result)
{
    add_model(arena, &options->deployment, result);
    add_kv_sizes(arena, options, &verdict->startup, result);
    add_pool(arena, options, verdict, result);
    if (options->deployment.gpu != NULL) {
        add_memory(arena, &verdict->startup.budget, result);
        add_fewest(arena, "fewest_gpus", &verdict->fewest, result);
        add_fewest(arena, "fewest_gpus_without_pipelining", &verdict->fewest_without_pipelining,
                   result);
    }
    if (verdict->startup.kv_blocks >= 0) {
        json_add_bool(arena, result, "fits", verdict->fits);
        json_add_string(arena, result, "refusal", verdict->refusal);
        json_add_number(arena, result, "shortfall_bytes", verdict->shortfall_bytes);
        json_add_string(arena, result, "remedies", verdict->remedies);
    }
}
