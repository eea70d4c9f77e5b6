#include "analysis/studies/size/size.h"

#include <math.h>

#include "models/fit.h"
#include "scenarios/hardware/engine.h"

typedef struct {
    Arena *arena;
    const Deployment *deployment;
    MemorySettings settings;
    MemoryBudget budget;
    Demand demand;
    int32_t max_model_len; /* above 0 only if it was given */
    bool pool_is_set;      /* by an option, in place of the budget */
    int64_t kv_blocks;     /* negative where there is neither such an option nor a GPU */
} Sizing;

static void add_model(const Sizing *sizing, cJSON *result)
{
    Arena *arena = sizing->arena;
    const Deployment *deployment = sizing->deployment;
    const Llm *llm = deployment->llm;
    json_add_string(arena, result, "model", llm->name);
    json_add_string(arena, result, "architecture", llm_describe(arena, llm));
    json_add_string(arena, result, "gpu", deployment->gpu != NULL ? deployment->gpu->name : NULL);
    json_add_integer(arena, result, "tensor_parallel_size", deployment->tensor_parallel_size);
    json_add_integer(arena, result, "pipeline_parallel_size", deployment->pipeline_parallel_size);
    json_add_string(arena, result, "dtype", deployment->dtype);
    json_add_string(arena, result, "quantization", deployment->weights.name);
    json_add_string(arena, result, "kv_cache_dtype", deployment->kv_cache_dtype);
    json_add_integer(arena, result, "parameters", llm_parameters(llm));
    json_add_integer(arena, result, "active_parameters", llm_active_parameters(llm));
    json_add_integer(arena, result, "weight_bytes", deployment_whole(deployment).weight_bytes);
}

/* For the whole model, but where a key says "per_gpu". */
static void add_kv_sizes(const Sizing *sizing, cJSON *result)
{
    Arena *arena = sizing->arena;
    const Shard whole = deployment_whole(sizing->deployment);
    const int64_t gpu_bytes_per_token = sizing->budget.shard.kv_bytes_per_token;
    const int32_t block_size = sizing->settings.block_size;
    const double requests = (double)sizing->demand.concurrency;
    const double context = (double)sizing->demand.context_tokens;
    const double window = (double)sizing->deployment->llm->sliding_window;
    const double bytes = requests * context * (double)whole.kv_bytes_per_token;
    const double freed_bytes =
        requests * MAX(0, context - window) * (double)whole.sliding_bytes_per_token;
    json_add_integer(arena, result, "kv_bytes_per_token", whole.kv_bytes_per_token);
    json_add_integer(arena, result, "kv_bytes_per_token_per_gpu", gpu_bytes_per_token);
    json_add_integer(arena, result, "sliding_bytes_per_token", whole.sliding_bytes_per_token);
    json_add_integer(arena, result, "state_bytes_per_request", whole.state_bytes);
    json_add_integer(arena, result, "block_size", block_size);
    json_add_integer(arena, result, "block_bytes", whole.kv_bytes_per_token * block_size);
    json_add_integer(arena, result, "block_bytes_per_gpu", gpu_bytes_per_token * block_size);
    json_add_integer(arena, result, "context", sizing->demand.context_tokens);
    json_add_integer(arena, result, "concurrency", sizing->demand.concurrency);
    json_add_number(arena, result, "kv_bytes", bytes);
    json_add_number(arena, result, "kv_bytes_within_windows", bytes - freed_bytes);
    json_add_number(arena, result, "state_bytes", requests * (double)whole.state_bytes);
}

static void add_memory(const Sizing *sizing, cJSON *result)
{
    Arena *arena = sizing->arena;
    const MemoryBudget *budget = &sizing->budget;
    cJSON *memory = json_add_object(arena, result, "memory");
    json_add_integer(arena, memory, "total_bytes", budget->total_bytes);
    json_add_integer(arena, memory, "headroom_bytes", budget->headroom_bytes);
    json_add_integer(arena, memory, "weight_bytes", budget->weight_bytes);
    json_add_integer(arena, memory, "adapter_bytes", budget->adapter_bytes);
    json_add_integer(arena, memory, "draft_bytes", budget->draft_bytes);
    json_add_integer(arena, memory, "activation_bytes", budget->activation_bytes);
    json_add_integer(arena, memory, "runtime_bytes", budget->runtime_bytes);
    json_add_integer(arena, memory, "cudagraph_bytes", budget->cudagraph_bytes);
    json_add_integer(arena, memory, "kv_bytes", budget->kv_bytes);
}

static void add_pool(const Sizing *sizing, cJSON *result)
{
    Arena *arena = sizing->arena;
    const int32_t block_size = sizing->settings.block_size;
    const Shard *shard = &sizing->budget.shard;
    const double blocks = sizing->kv_blocks >= 0 ? (double)sizing->kv_blocks : NAN;
    const double pool_bytes = blocks * block_size * (double)shard->kv_bytes_per_token;
    json_add_number(arena, result, "kv_blocks", blocks);
    json_add_number(arena, result, "kv_tokens", blocks * block_size);
    json_add_number(arena, result, "max_concurrency",
                    floor(pool_bytes / fit_request_bytes(shard, block_size, sizing->demand)));
}

static void add_split(const Sizing *sizing, const char *key, bool may_pipeline, cJSON *result)
{
    Arena *arena = sizing->arena;
    Deployment split;
    if (!fit_fewest_gpus(sizing->deployment, &sizing->settings, sizing->demand, may_pipeline,
                         &split)) {
        json_add_string(arena, result, key, NULL);
        return;
    }
    cJSON *object = json_add_object(arena, result, key);
    json_add_integer(arena, object, "gpus",
                     (int64_t)split.tensor_parallel_size * split.pipeline_parallel_size);
    json_add_integer(arena, object, "tensor_parallel_size", split.tensor_parallel_size);
    json_add_integer(arena, object, "pipeline_parallel_size", split.pipeline_parallel_size);
}

/* vLLM starts only if there is room for KV, and for one request of max_model_len. */
static void add_verdict(const Sizing *sizing, cJSON *result)
{
    Arena *arena = sizing->arena;
    const int32_t block_size = sizing->settings.block_size;
    const Demand to_start = {MAX(1, sizing->max_model_len), 1, sizing->demand.window_tokens};
    /* That test counts the null block as room. */
    const double start_short_bytes =
        fit_request_bytes(&sizing->budget.shard, block_size, to_start) -
        (double)sizing->budget.kv_bytes;
    const double demand_short_bytes =
        fit_shortfall_bytes(&sizing->budget, block_size, sizing->demand);
    const double short_bytes = MAX(start_short_bytes, demand_short_bytes);
    const Demand larger = start_short_bytes > demand_short_bytes ? to_start : sizing->demand;
    json_add_bool(arena, result, "fits", short_bytes <= 0);
    json_add_number(arena, result, "shortfall_bytes", MAX(0, short_bytes));
    json_add_string(arena, result, "remedies",
                    short_bytes > 0 && !sizing->pool_is_set
                        ? fit_remedies(arena, sizing->deployment, &sizing->settings, larger, true)
                        : NULL);
    result_set_passed(arena, result, start_short_bytes <= 0);
}

/* A pool that an option sets takes its bytes from the headroom, or gives them to it. */
static void size_pool(Sizing *sizing, const Scenario *scenario, Notes *notes)
{
    MemoryBudget *budget = &sizing->budget;
    const int32_t block_size = sizing->settings.block_size;
    sizing->kv_blocks = hardware_set_blocks(scenario, &budget->shard, block_size, notes);
    sizing->pool_is_set = sizing->kv_blocks >= 0;
    if (sizing->pool_is_set) {
        const double bytes =
            (double)(sizing->kv_blocks + 1) * block_size * (double)budget->shard.kv_bytes_per_token;
        const int64_t kv_bytes = (int64_t)MIN(bytes, MAX_SIZE_BYTES);
        budget->headroom_bytes += budget->kv_bytes - kv_bytes;
        budget->kv_bytes = kv_bytes;
    } else if (sizing->deployment->gpu != NULL) {
        sizing->kv_blocks = shard_usable_blocks(&budget->shard, budget->kv_bytes, block_size);
    }
}

static void add_notes(const Sizing *sizing, Notes *notes)
{
    const Llm *llm = sizing->deployment->llm;
    if (llm->max_position > 0 && sizing->demand.context_tokens > llm->max_position) {
        notes_warn(notes, "The context is above the %lld tokens in the model's config.",
                   (long long)llm->max_position);
    }
    if (sizing->deployment->gpu == NULL) {
        return;
    }
    if (sizing->budget.headroom_bytes < 0) {
        notes_warn(notes, "This pool is %.2f GiB more than the GPU has room for.",
                   (double)-sizing->budget.headroom_bytes / BYTES_PER_GIB);
    }
    if (llm->sliding_window > 0) {
        notes_add(notes, "Blocks and tokens count every layer in full, as `kvsim run` does. "
                         "Concurrency lets sliding layers free what is past their window, as vLLM "
                         "does.");
    }
    if (!sizing->settings.reserve_cudagraph_memory) {
        notes_add(notes, "This engine takes its CUDA graphs from the headroom.");
    }
}

bool size_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Scenario *scenario = study->scenario;
    Notes notes = {.arena = arena};
    Hardware hardware;
    KvsimEngine engine = {0};
    if (!scenario_has(scenario, "model")) {
        return FAIL(error, "give --model: a name from `kvsim list models`, or a config.json");
    }
    if (!engine_configure(arena, scenario, &hardware, &engine, &notes, error)) {
        return false;
    }
    const Llm *llm = hardware.deployment.llm;
    Sizing sizing = {.arena = arena,
                     .deployment = &hardware.deployment,
                     .settings = hardware_memory_settings(scenario, &hardware, &engine),
                     .max_model_len = engine.max_model_len};
    scenario_default(scenario, "context", "%lld",
                     (long long)fit_default_context(llm, engine.max_model_len));
    sizing.demand = (Demand){
        .context_tokens = scenario_integer(scenario, "context"),
        .concurrency = scenario_integer(scenario, "concurrency"),
        .window_tokens =
            llm->sliding_window > 0 ? llm->sliding_window - 1 + engine.max_num_batched_tokens : 0};
    sizing.budget = memory_budget(sizing.deployment, &sizing.settings);
    size_pool(&sizing, scenario, &notes);

    *result = result_create(arena, "size", scenario);
    add_model(&sizing, *result);
    add_kv_sizes(&sizing, *result);
    add_pool(&sizing, *result);
    if (hardware.deployment.gpu != NULL) {
        add_memory(&sizing, *result);
        add_split(&sizing, "fewest_gpus", true, *result);
        add_split(&sizing, "fewest_gpus_without_pipelining", false, *result);
    }
    if (sizing.kv_blocks >= 0) {
        add_verdict(&sizing, *result);
    }
    add_notes(&sizing, &notes);
    notes_to_json(arena, &notes, *result);
    return true;
}
