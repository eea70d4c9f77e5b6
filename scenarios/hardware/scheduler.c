#include "scenarios/hardware/scheduler.h"

#include <inttypes.h>

#include "scenarios/parse/unused.h"
#include "sim/base/text.h"

enum {
    LONGEST_REQUEST_TOKENS = 2 * KVSIM_MAX_TOKENS,
    SGLANG_MIN_RUNNING_REQUESTS = 2048
};

/* Under DP attention, SGLang keeps this much less memory for outputs. */
static const double DP_ATTENTION_CONSERVATIVENESS = 0.3;

typedef struct {
    int64_t seqs, budget_tokens;
} BatchLimits;

bool runs_vllm(const Scenario *scenario)
{
    return text_starts_with(scenario_text(scenario, "engine"), "vllm");
}

static bool has_dp_attention(const Scenario *scenario, const Hardware *hardware)
{
    const Llm *llm = hardware->deployment.llm;
    return scenario_integer(scenario, "data-parallel-size") > 1 &&
           scenario_number_or(scenario, "data-parallel-lockstep",
                              llm != NULL && llm->experts > 0) != 0;
}

static BatchLimits limits_of_engine(const Scenario *scenario, const Hardware *hardware)
{
    const Gpu *gpu = hardware->deployment.gpu;
    const double gib = gpu != NULL ? (double)gpu->memory_bytes / BYTES_PER_GIB : 0;
    if (scenario_is(scenario, "engine", "sglang")) {
        const int64_t chunk_tokens = gib < 35                ? 2048
                                     : gib < 60              ? 4096
                                     : gib < LARGEST_GPU_GIB ? 8192
                                                             : LARGEST_GPU_BUDGET_TOKENS;
        const int64_t ranks = has_dp_attention(scenario, hardware)
                                  ? scenario_integer(scenario, "data-parallel-size")
                                  : 1;
        const int64_t page_tokens = scenario_integer(scenario, "block-size");
        return (BatchLimits){SGLANG_MAX_RUNNING_REQUESTS,
                             MAX(chunk_tokens / ranks / page_tokens, 1) * page_tokens};
    }
    if (scenario_is(scenario, "engine", "trtllm")) {
        return (BatchLimits){2048, 8192};
    }
    if (scenario_is(scenario, "engine", "vllm-v0")) {
        return (BatchLimits){256, 2048};
    }
    const bool doubles = scenario_is(scenario, "engine", "vllm") && gib >= LARGEST_GPU_GIB;
    return (BatchLimits){hardware->default_max_num_seqs,
                         doubles ? LARGEST_GPU_BUDGET_TOKENS
                                 : hardware->default_max_num_batched_tokens};
}

/* Where prompts are not chunked, a defaulted budget holds a whole one, but for TensorRT-LLM, which
 * rejects the longer ones. vLLM's is never more than a full batch could use. A defaulted batch
 * never has more requests than the budget has tokens. */
void scheduler_default_limits(Scenario *scenario, const Hardware *hardware)
{
    int64_t model_len = scenario_integer(scenario, "max-model-len");
    model_len = model_len > 0 ? model_len : hardware->default_max_model_len;
    model_len = model_len > 0 ? model_len : LONGEST_REQUEST_TOKENS;

    BatchLimits limits = limits_of_engine(scenario, hardware);
    if (scenario_has(scenario, "max-num-seqs")) {
        limits.seqs = scenario_integer(scenario, "max-num-seqs");
    }
    if (!scenario_bool(scenario, "enable-chunked-prefill") &&
        !scenario_is(scenario, "engine", "trtllm")) {
        limits.budget_tokens = MAX(limits.budget_tokens, model_len);
    }
    if (runs_vllm(scenario)) {
        limits.budget_tokens = MIN(limits.budget_tokens, limits.seqs * model_len);
    }
    scenario_default(scenario, "max-num-batched-tokens", "%" PRId64, limits.budget_tokens);
    if (!scenario_is(scenario, "engine", "sglang")) {
        scenario_default(scenario, "max-num-seqs", "%" PRId64,
                         MIN(limits.seqs, scenario_integer(scenario, "max-num-batched-tokens")));
    }
}

static bool check_sglang_options(const Scenario *scenario, KvsimEngine *engine, Notes *notes,
                                 KvsimError *error)
{
    const bool has_pipeline = scenario_integer(scenario, "pipeline-parallel-size") > 1;
    if (has_pipeline && engine->num_speculative_tokens > 0) {
        return FAIL(error, "SGLang refuses speculative decoding in a pipeline; leave out "
                           "--num-speculative-tokens or --pipeline-parallel-size");
    }
    if (has_pipeline && engine->async_scheduling) {
        engine->async_scheduling = false;
        notes_warn(notes, "--async-scheduling has no effect: SGLang does not overlap the steps of "
                          "a pipeline.");
    }
    return !engine->enable_chunked_prefill ||
           engine->max_num_batched_tokens % engine->block_size == 0 ||
           FAIL(error,
                "SGLang refuses a chunk size that is not whole pages: make "
                "--max-num-batched-tokens (%d) a multiple of --block-size (%d)",
                engine->max_num_batched_tokens, engine->block_size);
}

bool scheduler_check_options(const Scenario *scenario, KvsimEngine *engine, Notes *notes,
                             KvsimError *error)
{
    if (!runs_vllm(scenario) && scenario_bool(scenario, "reserve-cudagraph-memory")) {
        warn_of_unused(scenario, "reserve-cudagraph-memory", "vLLM's memory rule", notes);
    }
    if (scenario_is(scenario, "engine", "sglang")) {
        return check_sglang_options(scenario, engine, notes, error);
    }
    const int32_t block_size = engine->block_size;
    return runs_vllm(scenario) || (block_size > 1 && (block_size & (block_size - 1)) == 0) ||
           FAIL(error,
                "TensorRT-LLM refuses a --block-size of %d: it must be 2, 4, 8 or a higher power "
                "of two",
                block_size);
}

/* 512 requests for each whole context that the pool holds, and never more than half its tokens. */
static void settle_running_limit(Scenario *scenario, const Hardware *hardware, KvsimEngine *engine)
{
    const double pool_tokens = (double)engine->kv_blocks * engine->block_size;
    const double contexts = engine->max_model_len > 0 ? pool_tokens / engine->max_model_len : 0;
    const double limit =
        MIN(MAX(512 * contexts, SGLANG_MIN_RUNNING_REQUESTS), SGLANG_MAX_RUNNING_REQUESTS);
    const double half_tokens = MAX(pool_tokens / 2, 1);
    scenario_default(scenario, "max-num-seqs", "%d", (int32_t)MIN(limit, half_tokens));
    engine->max_num_seqs = (int32_t)MIN(scenario_number(scenario, "max-num-seqs"), half_tokens);
    if (hardware->state_slots > 0) {
        engine->max_num_seqs = (int32_t)MIN(engine->max_num_seqs, hardware->state_slots);
    }
}

static bool refuse_rules_of_vllm(const Scenario *scenario, const KvsimEngine *engine,
                                 KvsimError *error)
{
    const char *name = scenario_text(scenario, "engine");
    const char *option = engine->long_prefill_token_threshold > 0 ? "long-prefill-token-threshold"
                         : engine->prefill_first                  ? "prefill-first"
                         : engine->watermark > 0                  ? "watermark"
                         : engine->swap_on_preemption             ? "preemption-mode swap"
                         : !engine->scheduler_reserve_full_isl    ? "no-scheduler-reserve-full-isl"
                                                                  : NULL;
    if (option != NULL) {
        return FAIL(error,
                    "--%s is a rule of vLLM's scheduler, which --engine %s does not have; "
                    "leave it out",
                    option, name);
    }
    return !engine->priority_scheduling ||
           FAIL(error,
                "--scheduling-policy priority is modelled only for vLLM: %s has other rules "
                "for priorities",
                name);
}

/* A hit there needs a saved state too, so counting tokens alone could be far too high. */
static bool refuse_radix_cache_of_states(const Hardware *hardware, const KvsimConfig *config,
                                         KvsimError *error)
{
    const Llm *llm = hardware->deployment.llm;
    return config->scheduler != KVSIM_SCHEDULER_SGLANG || !config->engine.enable_prefix_caching ||
           llm == NULL || llm_count_layers(llm, MIXER_STATE) == 0 ||
           FAIL(error,
                "%s has state layers, and which of their states SGLang's radix cache keeps is "
                "not modelled; give --no-enable-prefix-caching, or --engine vllm",
                llm->name);
}

/* A decoder has no radix cache by default, and takes the tiers only because prefillers share its
 * options. */
static bool refuse_tiers_without_radix_cache(const Scenario *scenario, const Hardware *hardware,
                                             const KvsimConfig *config, KvsimError *error)
{
    return config->scheduler != KVSIM_SCHEDULER_SGLANG || config->engine.enable_prefix_caching ||
           hardware->role == KVSIM_ROLE_DECODE || !scenario_has(scenario, "tier") ||
           FAIL(error, "SGLang refuses a hierarchical cache without its radix cache; leave out "
                       "--tier, or turn prefix caching on");
}

static bool check_lockstep(const Hardware *hardware, const KvsimConfig *config, Notes *notes,
                           KvsimError *error)
{
    const Llm *llm = hardware->deployment.llm;

    if (config->data_parallel_size <= 1) {
        return true;
    }
    if (!config->data_parallel_lockstep && llm != NULL && llm->experts > 0) {
        notes_warn(notes, "Ranks that share experts always step together on a real server, so "
                          "--no-data-parallel-lockstep only shows what that costs.");
    }
    return !config->data_parallel_lockstep || config->pipeline_parallel_size <= 1 ||
           FAIL(error, "a pipeline whose data-parallel ranks step together is not modelled; leave "
                       "out --pipeline-parallel-size, or give --replicas for --data-parallel-size");
}

/* TensorRT-LLM's attention_dp_config.enable_balance holds prefills back until every rank has one,
 * or for timeout_iters steps. It is off unless asked for, but the published recipes ask for it, and
 * without it a replay is up to twice as slow as the servers that were measured. */
static bool settle_prefill_interval(const Scenario *scenario, const Hardware *hardware,
                                    KvsimConfig *config, Notes *notes, KvsimError *error)
{
    const int32_t default_timeout_iters = 50;
    const char *name = "prefill-schedule-interval";
    const bool is_trtllm = config->scheduler == KVSIM_SCHEDULER_TRTLLM;
    if (!is_trtllm && !scenario_is(scenario, "engine", "vllm") && scenario_given(scenario, name)) {
        return FAIL(error, "only current vLLM and TensorRT-LLM have --prefill-schedule-interval; "
                           "leave it out, or take --engine vllm");
    }
    config->prefill_schedule_interval =
        scenario_has(scenario, name) ? (int32_t)scenario_integer(scenario, name) : 1;
    if (config->data_parallel_size <= 1 || !config->data_parallel_lockstep) {
        warn_of_unused(scenario, name, "data-parallel ranks in lockstep", notes);
    } else if (is_trtllm && !scenario_has(scenario, name) && hardware->role == KVSIM_ROLE_BOTH &&
               hardware->step_source != STEPS_CONSTANT) {
        config->prefill_schedule_interval = default_timeout_iters;
        notes_add(notes,
                  "TensorRT-LLM's ranks are taken to prefill together every %d steps, as with "
                  "attention_dp_config.enable_balance. If that is off, give --%s 1.",
                  default_timeout_iters, name);
    }
    return true;
}

static void tell_of_rules_left_out(const Scenario *scenario, const Hardware *hardware,
                                   const KvsimConfig *config, Notes *notes)
{
    const bool caches = config->engine.enable_prefix_caching;
    if (config->scheduler == KVSIM_SCHEDULER_SGLANG && !caches &&
        hardware->role == KVSIM_ROLE_BOTH && !scenario_has(scenario, "max-tokens")) {
        notes_warn(notes, "With no radix cache, SGLang admits a benchmark's ignore_eos requests by "
                          "their peak memory, which is not modelled. If the pool fills, a real "
                          "server's batches and retractions will differ.");
    }
    if (config->scheduler == KVSIM_SCHEDULER_TRTLLM && caches) {
        notes_add(notes, "TensorRT-LLM's retention priorities and its reuse of partial blocks are "
                         "not modelled: every block has the default priority, and a hit is whole "
                         "blocks.");
    }
}

bool scheduler_configure(Scenario *scenario, const Hardware *hardware, KvsimConfig *config,
                         Notes *notes, KvsimError *error)
{
    config->vllm_0_19 = runs_vllm(scenario) && !scenario_is(scenario, "engine", "vllm");
    if (scenario_is(scenario, "engine", "sglang")) {
        config->scheduler = KVSIM_SCHEDULER_SGLANG;
        config->sglang = (KvsimSglang){
            .max_prefill_tokens = (int32_t)scenario_integer(scenario, "max-prefill-tokens"),
            .prefill_max_requests = (int32_t)scenario_integer(scenario, "prefill-max-requests"),
            .schedule_conservativeness =
                scenario_number(scenario, "schedule-conservativeness") *
                (has_dp_attention(scenario, hardware) ? DP_ATTENTION_CONSERVATIVENESS : 1),
            .enable_mixed_chunk = scenario_bool(scenario, "enable-mixed-chunk") &&
                                  config->engine.num_speculative_tokens == 0};
        if (!config->sglang.enable_mixed_chunk && scenario_bool(scenario, "enable-mixed-chunk")) {
            notes_warn(notes,
                       "--enable-mixed-chunk has no effect: SGLang turns it off for speculative "
                       "decoding.");
        }
        settle_running_limit(scenario, hardware, &config->engine);
    } else {
        warn_of_unused(scenario,
                       "max-prefill-tokens prefill-max-requests schedule-conservativeness "
                       "enable-mixed-chunk max-total-tokens",
                       "--engine sglang", notes);
    }
    if (scenario_is(scenario, "engine", "trtllm")) {
        config->scheduler = KVSIM_SCHEDULER_TRTLLM;
        config->trtllm_capacity_policy =
            scenario_is(scenario, "capacity-scheduler-policy", "max-utilization")
                ? KVSIM_MAX_UTILIZATION
                : KVSIM_GUARANTEED_NO_EVICT;
    } else {
        warn_of_unused(scenario, "capacity-scheduler-policy", "--engine trtllm", notes);
    }
    if (!settle_prefill_interval(scenario, hardware, config, notes, error) ||
        !check_lockstep(hardware, config, notes, error)) {
        return false;
    }
    if (runs_vllm(scenario)) {
        return true;
    }
    notes_add(notes,
              "The rules of %s's scheduler were read in its source, and not checked against "
              "a run of it.",
              config->scheduler == KVSIM_SCHEDULER_SGLANG ? "SGLang" : "TensorRT-LLM");
    if (!scenario_has(scenario, "max-tokens") &&
        config->trtllm_capacity_policy != KVSIM_MAX_UTILIZATION) {
        notes_add(notes, "This engine keeps memory for each request's max_tokens. A request that "
                         "names none is taken to ask for exactly its output, as in a benchmark; "
                         "--max-tokens gives the limit that real clients send.");
    }
    tell_of_rules_left_out(scenario, hardware, config, notes);
    return refuse_rules_of_vllm(scenario, &config->engine, error) &&
           refuse_radix_cache_of_states(hardware, config, error) &&
           refuse_tiers_without_radix_cache(scenario, hardware, config, error);
}
