/* Sizes a replica's KV pool as vLLM does at start-up, and refuses what it would refuse. */
#include "models/fit.h"
#include "scenarios/hardware/engine.h"
#include "scenarios/hardware/steps.h"
#include "scenarios/parse/unused.h"
#include "sim/base/text.h"

/* The ways to set the pool. The first that is given wins. */
enum {
    AS_USABLE_BLOCKS,
    WITH_NULL_BLOCK,
    AS_BYTES
};
static const char *const POOL_OPTIONS[] = {[AS_USABLE_BLOCKS] = "kv-blocks",
                                           [WITH_NULL_BLOCK] = "num-gpu-blocks-override",
                                           [AS_BYTES] = "kv-cache-memory-bytes"};

MemorySettings hardware_memory_settings(const Scenario *scenario, const Hardware *hardware,
                                        const KvsimEngine *engine)
{
    return (MemorySettings){
        .gpu_memory_utilization = scenario_number(scenario, "gpu-memory-utilization"),
        .block_size = engine->block_size,
        .max_num_seqs = engine->max_num_seqs,
        .max_num_batched_tokens = engine->max_num_batched_tokens,
        .reserve_cudagraph_memory = scenario_bool(scenario, "reserve-cudagraph-memory"),
        .max_loras = engine->max_loras,
        .max_lora_rank = (int32_t)scenario_integer(scenario, "max-lora-rank"),
        .draft = hardware->draft.llm != NULL ? deployment_whole(&hardware->draft) : (Shard){0}};
}

static void warn_of_idle_budget(const Scenario *scenario, const char *winner, Notes *notes)
{
    static const char *const names[] = {"gpu-memory-utilization", "reserve-cudagraph-memory"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (scenario_set_by_user(scenario, winner) &&
            engine_default_is_changed(notes->arena, scenario, names[i])) {
            notes_warn(notes, "--%s sets the pool, so --%s has no effect on it.", winner, names[i]);
        }
    }
}

bool hardware_pool_is_set(const Scenario *scenario)
{
    bool is_set = false;
    for (size_t i = 0; i < COUNT_OF(POOL_OPTIONS); i++) {
        is_set |= scenario_has(scenario, POOL_OPTIONS[i]);
    }
    return is_set;
}

int64_t hardware_set_blocks(const Scenario *scenario, const Shard *shard, int32_t block_size,
                            Notes *notes)
{
    const char *winner = NULL;
    for (size_t i = 0; i < COUNT_OF(POOL_OPTIONS); i++) {
        const char *name = POOL_OPTIONS[i];
        if (scenario_has(scenario, name) && winner != NULL) {
            notes_warn(notes, "--%s sets the pool, so --%s has no effect.", winner, name);
        } else if (scenario_has(scenario, name)) {
            winner = name;
        }
    }
    if (winner == NULL) {
        return -1;
    }
    warn_of_idle_budget(scenario, winner, notes);
    const int64_t value = scenario_integer(scenario, winner);
    if (winner == POOL_OPTIONS[AS_BYTES]) {
        return shard->kv_bytes_per_token > 0 ? shard_usable_blocks(shard, value, block_size) : -1;
    }
    return winner == POOL_OPTIONS[WITH_NULL_BLOCK] ? value - 1 : value;
}

static void warn_of_idle_options(const Scenario *scenario, const KvsimEngine *engine, Notes *notes)
{
    if (engine->max_loras == 0) {
        warn_of_unused(scenario, "max-lora-rank lora-load-time", "--max-loras", notes);
    }
    if (engine->num_speculative_tokens == 0) {
        warn_of_unused(scenario, "draft-model draft-token-time", "--num-speculative-tokens", notes);
    }
}

static bool refuse_oversized_model(Arena *arena, const Deployment *deployment,
                                   const MemorySettings *settings, const MemoryBudget *budget,
                                   Demand demand, KvsimError *error)
{
    const char *remedies = fit_remedies(arena, deployment, settings, demand, false);
    return FAIL(error,
                "%s does not fit on %d x %s: each GPU is %.2f GiB short of room for any KV cache. "
                "%s%s. `kvsim size` shows where the memory goes",
                deployment->llm->name, deployment->tensor_parallel_size, deployment->gpu->name,
                fit_shortfall_bytes(budget, settings->block_size, (Demand){1, 1, 0}) /
                    BYTES_PER_GIB,
                remedies != NULL ? "It would fit with " : "It needs more or larger GPUs",
                remedies != NULL ? remedies : "");
}

static bool size_pool(Arena *arena, const Scenario *scenario, const Hardware *hardware,
                      KvsimEngine *engine, Notes *notes, KvsimError *error)
{
    const Deployment *deployment = &hardware->deployment;
    const MemorySettings settings = hardware_memory_settings(scenario, hardware, engine);
    const int64_t stated_bytes = scenario_integer(scenario, "kv-bytes-per-token");
    MemoryBudget budget = {
        .shard = {.kv_bytes_per_token = ceil_div(stated_bytes, hardware->gpus_per_replica)}};
    if (deployment->llm != NULL) {
        budget = memory_budget(deployment, &settings);
    }
    const Shard *shard = &budget.shard;
    const bool budgeted = deployment->llm != NULL && deployment->gpu != NULL;
    engine->block_bytes =
        shard->kv_bytes_per_token * engine->block_size * hardware->gpus_per_replica;
    engine->state_blocks = (int32_t)MIN(shard_state_blocks(shard, engine->block_size), INT32_MAX);
    engine->kv_blocks = hardware_set_blocks(scenario, shard, engine->block_size, notes);
    if (engine->kv_blocks >= 0) {
        if (budgeted && budget.kv_bytes <= 0) {
            notes_warn(notes, "%s does not fit on %d x %s, so this pool could not exist.",
                       deployment->llm->name, hardware->gpus_per_replica, deployment->gpu->name);
        }
        return engine->kv_blocks > 0 ||
               FAIL(error, "--kv-cache-memory-bytes must hold at least two blocks of %lld bytes",
                    (long long)(shard->kv_bytes_per_token * engine->block_size));
    }
    if (!budgeted) {
        return FAIL(error,
                    "the KV pool needs --model and --gpu (see `kvsim list models` and `kvsim "
                    "list gpus`), or --kv-blocks");
    }
    engine->kv_blocks = shard_usable_blocks(shard, budget.kv_bytes, engine->block_size);
    const Demand one_request = {fit_default_context(deployment->llm, engine->max_model_len), 1, 0};
    return engine->kv_blocks > engine->state_blocks ||
           refuse_oversized_model(arena, deployment, &settings, &budget, one_request, error);
}

static bool set_max_model_len(const Hardware *hardware, KvsimEngine *engine, Notes *notes,
                              KvsimError *error)
{
    const int64_t pool_tokens =
        MAX(0, engine->kv_blocks - engine->state_blocks) * engine->block_size;
    const int32_t trained = hardware->default_max_model_len;
    if (engine->max_model_len == 0) {
        engine->max_model_len = trained;
        return true;
    }
    if (engine->max_model_len < 0) {
        engine->max_model_len =
            (int32_t)MAX(1, MIN(pool_tokens, trained > 0 ? trained : KVSIM_MAX_TOKENS));
    }
    if (trained > 0 && engine->max_model_len > trained) {
        notes_warn(notes,
                   "--max-model-len is above the %d tokens in the model's config; vLLM would need "
                   "RoPE scaling to accept it.",
                   trained);
    }
    /* vLLM's test counts its null block. */
    return engine->max_model_len <= pool_tokens + engine->block_size ||
           FAIL(error,
                "one request of --max-model-len %d does not fit the KV pool, which holds %lld "
                "tokens; vLLM would refuse to start. Lower it to that, or enlarge the pool",
                engine->max_model_len, (long long)pool_tokens);
}

static void note_how_layers_are_charged(const Llm *llm, const KvsimEngine *engine, Notes *notes)
{
    if (llm->sliding_window > 0) {
        notes_warn(notes,
                   "%lld sliding-window layers of %s are charged as full attention, so the real "
                   "pool holds more requests of over %lld tokens.",
                   (long long)llm_count_layers(llm, MIXER_SLIDING), llm->name,
                   (long long)llm->sliding_window);
    }
    if (engine->state_blocks > 0) {
        notes_add(notes, "Each running request holds %d blocks for the fixed state of %s.",
                  engine->state_blocks, llm->name);
    }
    if (engine->state_blocks > 0 && engine->enable_prefix_caching) {
        notes_add(notes, "Prefix hits assume that this state can be restored at any block; "
                         "--no-enable-prefix-caching shows an engine that cannot.");
    }
}

bool hardware_fit(Arena *arena, const Scenario *scenario, Hardware *hardware, KvsimConfig *config,
                  Notes *notes, KvsimError *error)
{
    KvsimEngine *engine = &config->engine;
    if (hardware->deployment.pipeline_parallel_size > 1) {
        return FAIL(error, "pipeline parallelism is not simulated: only `kvsim size` takes "
                           "--pipeline-parallel-size. Use --tensor-parallel-size");
    }
    warn_of_idle_options(scenario, engine, notes);
    if (engine->num_speculative_tokens == 0) {
        hardware->draft.llm = NULL;
    }
    if (!size_pool(arena, scenario, hardware, engine, notes, error) ||
        !set_max_model_len(hardware, engine, notes, error)) {
        return false;
    }
    if (hardware->deployment.llm != NULL) {
        note_how_layers_are_charged(hardware->deployment.llm, engine, notes);
    }
    return hardware_fit_steps(arena, scenario, hardware, config, notes, error);
}
