/* Starts a replica's engine as the options describe it, and refuses what could not be replayed. */
#include "models/fit.h"
#include "scenarios/hardware/engine.h"
#include "scenarios/hardware/layout_notes.h"
#include "scenarios/hardware/layout_options.h"
#include "scenarios/hardware/steps.h"
#include "scenarios/parse/unused.h"
#include "sim/base/text.h"

const char *const POOL_OPTIONS[POOL_OPTION_COUNT] = {[POOL_AS_USABLE_BLOCKS] = "kv-blocks",
                                                     [POOL_WITH_NULL_BLOCK] =
                                                         "num-gpu-blocks-override",
                                                     [POOL_AS_BYTES] = "kv-cache-memory-bytes"};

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

static void read_set_pool(const Scenario *scenario, EngineSettings *settings, Notes *notes)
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
        return;
    }
    warn_of_idle_budget(scenario, winner, notes);
    const int64_t value = scenario_integer(scenario, winner);
    if (winner == POOL_OPTIONS[POOL_AS_BYTES]) {
        settings->kv_cache_memory_bytes = value;
    } else {
        settings->usable_blocks = winner == POOL_OPTIONS[POOL_WITH_NULL_BLOCK] ? value - 1 : value;
    }
}

/* SGLang's --max-total-tokens can only make the pool of the memory budget smaller. */
static void cap_pool(const Scenario *scenario, const Deployment *deployment,
                     EngineSettings *settings)
{
    Startup uncapped;
    if (deployment->engine != ENGINE_SGLANG || !scenario_has(scenario, "max-total-tokens") ||
        hardware_pool_is_set(scenario) ||
        !startup_run(deployment, settings, &uncapped, &(KvsimError){0})) {
        return;
    }
    const int64_t blocks =
        MAX(scenario_integer(scenario, "max-total-tokens") / uncapped.layout.block_size, 1);
    if (uncapped.kv_blocks < 0 || blocks < uncapped.kv_blocks) {
        settings->usable_blocks = blocks;
    }
}

EngineSettings hardware_engine_settings(const Scenario *scenario, const Hardware *hardware,
                                        const KvsimEngine *engine, Notes *notes)
{
    const Llm *llm = hardware->deployment.llm;
    EngineSettings settings = {
        .gpu_memory_utilization = scenario_number(scenario, "gpu-memory-utilization"),
        .block_size = engine->block_size,
        .max_num_seqs = engine->max_num_seqs,
        .max_num_batched_tokens = engine->max_num_batched_tokens,
        .max_model_len = engine->max_model_len,
        .reserve_cudagraph_memory = scenario_bool(scenario, "reserve-cudagraph-memory"),
        .enforce_eager = scenario_bool(scenario, "enforce-eager"),
        .async_scheduling = engine->async_scheduling,
        .enable_prefix_caching = engine->enable_prefix_caching,
        .enable_chunked_prefill = engine->enable_chunked_prefill,
        .scheduler_reserve_full_isl = engine->scheduler_reserve_full_isl,
        .num_speculative_tokens = engine->num_speculative_tokens,
        .only_decodes = hardware->role == KVSIM_ROLE_DECODE,
        .max_loras = engine->max_loras,
        .max_lora_rank = (int32_t)scenario_integer(scenario, "max-lora-rank"),
        .draft_llm = hardware->draft.llm,
        /* Drafting from n-grams needs no slots ahead, and no layer. */
        .drafts_with_own_layer =
            llm != NULL && llm->draft_layers > 0 && engine->lookahead_tokens > 0,
        .kv_bytes_per_token = scenario_integer(scenario, "kv-bytes-per-token")};
    read_set_pool(scenario, &settings, notes);
    layout_options_apply(scenario, hardware, &settings, notes);
    cap_pool(scenario, &hardware->deployment, &settings);
    return settings;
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
                                   const EngineSettings *settings, const Startup *startup,
                                   KvsimError *error)
{
    const Demand demand = {fit_default_context(deployment->llm, settings->max_model_len), 1};
    const char *remedies = fit_remedies(arena, deployment, settings, demand);
    const double short_bytes = (double)((1 + startup->null_blocks) * startup->block_bytes) -
                               (double)startup->budget.kv_bytes;
    return FAIL(error,
                "%s does not fit on %d x %s: each GPU is %.2f GiB short of room for any KV cache. "
                "%s%s. `kvsim size` shows where the memory goes",
                deployment->llm->name, deployment_gpus(deployment), deployment->gpu->name,
                short_bytes / BYTES_PER_GIB,
                remedies != NULL ? "It would fit with " : "It needs more or larger GPUs",
                remedies != NULL ? remedies : "");
}

/* A replay needs only a pool, so it goes on where the engine would stop over a length that the user
 * never chose, or over a check that no request depends on. It then says what `size` says. */
static bool judge_startup(Arena *arena, const Deployment *deployment,
                          const EngineSettings *settings, const Startup *startup, Notes *notes,
                          KvsimError *error)
{
    const char *engine = deployment_engine_name(deployment);
    if (startup->kv_blocks < 0) {
        return FAIL(error,
                    "the KV pool needs --model and --gpu (see `kvsim list models` and `kvsim "
                    "list gpus`), or --kv-blocks");
    }
    if (startup->fault == STARTUP_NO_KV_MEMORY) {
        return startup->pool_is_set
                   ? FAIL(error,
                          "--kv-cache-memory-bytes must hold at least two blocks of %lld bytes",
                          (long long)startup->block_bytes)
                   : refuse_oversized_model(arena, deployment, settings, startup, error);
    }
    if (!startup->model_fits) {
        notes_warn(notes, "%s does not fit on %d x %s, so this pool could not exist.",
                   deployment->llm->name, deployment_gpus(deployment), deployment->gpu->name);
    }
    const char *reason = startup_explain(arena, deployment, settings, startup);
    const bool is_too_long = startup->fault == STARTUP_LENGTH_EXCEEDS_POOL;
    if ((is_too_long && (settings->max_model_len > 0 || startup->longest_len == 0)) ||
        startup->fault == STARTUP_STATES_NEED_CHUNKS ||
        startup->fault == STARTUP_BLOCK_EXCEEDS_BUDGET) {
        return FAIL(error, "%s would refuse to start: %s", engine, reason);
    }
    /* The engine's own options already warn of prompts that no step can hold. */
    if (reason == NULL || startup->fault == STARTUP_LENGTH_EXCEEDS_BUDGET) {
        return true;
    }
    if (is_too_long && startup->pool_is_set) {
        notes_add(notes, "%s would refuse to start: %s.", engine, reason);
    } else {
        notes_warn(notes, "%s would refuse to start: %s.", engine, reason);
    }
    return true;
}

static void configure_replay(Arena *arena, const Scenario *scenario, const Deployment *deployment,
                             const EngineSettings *settings, const Startup *startup,
                             KvsimConfig *config)
{
    KvsimEngine *engine = &config->engine;
    engine->kv_blocks = startup->kv_blocks;
    engine->block_size = startup->layout.block_size;
    engine->block_bytes = startup->rank_block_bytes;
    engine->max_model_len = startup->max_model_len;
    if (!pool_layout_is_plain(&startup->layout)) {
        KvsimKvGroup *groups = ARENA_ARRAY(arena, KvsimKvGroup, KVSIM_MAX_KV_GROUPS);
        config->kv_group_count = pool_layout_replay_groups(&startup->layout, groups);
        config->kv_groups = groups;
    }
    config->mamba_cache_mode = settings->mamba_cache_mode;
    config->pipeline_parallel_size = deployment->pipeline_parallel_size;
    config->data_parallel_size = deployment->data_parallel_size;
    config->data_parallel_lockstep =
        deployment->data_parallel_size > 1 &&
        (scenario_has(scenario, "data-parallel-lockstep")
             ? scenario_bool(scenario, "data-parallel-lockstep")
             : deployment->llm != NULL && deployment->llm->experts > 0);
}

/* SGLang's default share falls as the chunk and the ranks grow, until it no longer holds the
 * weights. Such servers are launched with a share of their own, so a replay takes a usual one. */
static bool start_engine(const Deployment *deployment, EngineSettings *settings, Startup *startup,
                         Notes *notes, KvsimError *error)
{
    const double usual_share = 0.85;
    if (!startup_run(deployment, settings, startup, error)) {
        return false;
    }
    const double default_share = startup->budget.utilization;
    if (deployment->engine != ENGINE_SGLANG || startup->fault != STARTUP_NO_KV_MEMORY ||
        startup->pool_is_set || settings->gpu_memory_utilization > 0 ||
        default_share >= usual_share) {
        return true;
    }
    notes_warn(notes,
               "SGLang would refuse to start: its default --mem-fraction-static, %g here, leaves "
               "no memory for the KV cache. The replay takes %g; give the server's own as "
               "--gpu-memory-utilization.",
               default_share, usual_share);
    settings->gpu_memory_utilization = usual_share;
    return startup_run(deployment, settings, startup, error);
}

bool hardware_fit(Arena *arena, const Scenario *scenario, Hardware *hardware, KvsimConfig *config,
                  Notes *notes, KvsimError *error)
{
    const Deployment *deployment = &hardware->deployment;
    if (deployment->pipeline_parallel_size > KVSIM_MAX_PIPELINE_STAGES) {
        return FAIL(error, "a replay takes a --pipeline-parallel-size of at most %d",
                    KVSIM_MAX_PIPELINE_STAGES);
    }
    warn_of_idle_options(scenario, &config->engine, notes);
    if (config->engine.num_speculative_tokens == 0) {
        hardware->draft.llm = NULL;
    }
    EngineSettings settings = hardware_engine_settings(scenario, hardware, &config->engine, notes);
    Startup startup;
    if (!start_engine(deployment, &settings, &startup, notes, error) ||
        !judge_startup(arena, deployment, &settings, &startup, notes, error)) {
        return false;
    }
    layout_notes_add(deployment, &settings, &startup, notes);
    configure_replay(arena, scenario, deployment, &settings, &startup, config);
    hardware->state_slots = startup.budget.state_slots;
    hardware->kv_tokens = startup_pool_tokens(deployment, &settings, &startup);
    return hardware_fit_steps(arena, scenario, hardware, config, notes, error);
}
