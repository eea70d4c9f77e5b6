#include "scenarios/hardware/scheduler.h"

#include <inttypes.h>
#include <string.h>

#include "scenarios/parse/unused.h"

enum {
    LONGEST_REQUEST_TOKENS = 2 * KVSIM_MAX_TOKENS,
    LARGEST_GPU_GIB = 160, /* from which both vLLM and SGLang double their budgets */
    LARGEST_GPU_BUDGET_TOKENS = 16384,
    SGLANG_MIN_RUNNING_REQUESTS = 2048
};

/* Under DP attention, SGLang keeps this much less memory for outputs. */
static const double DP_ATTENTION_CONSERVATIVENESS = 0.3;

typedef struct {
    int64_t seqs, budget_tokens;
} BatchLimits;

bool runs_vllm(const Scenario *scenario)
{
    return strncmp(scenario_text(scenario, "engine"), "vllm", 4) == 0;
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
        return (BatchLimits){SGLANG_MAX_RUNNING_REQUESTS,
                             MAX(chunk_tokens / ranks, scenario_integer(scenario, "block-size"))};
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
            .enable_mixed_chunk = scenario_bool(scenario, "enable-mixed-chunk")};
        settle_running_limit(scenario, hardware, &config->engine);
    } else {
        warn_of_unused(scenario,
                       "max-prefill-tokens prefill-max-requests schedule-conservativeness "
                       "enable-mixed-chunk",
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
    if (!scenario_is(scenario, "engine", "vllm") &&
        scenario_given(scenario, "prefill-schedule-interval")) {
        return FAIL(error, "only current vLLM has --prefill-schedule-interval; leave it out, or "
                           "take --engine vllm");
    }
    config->prefill_schedule_interval =
        (int32_t)scenario_integer(scenario, "prefill-schedule-interval");
    if (config->data_parallel_size <= 1 || !config->data_parallel_lockstep) {
        warn_of_unused(scenario, "prefill-schedule-interval", "data-parallel ranks in lockstep",
                       notes);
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
    return refuse_rules_of_vllm(scenario, &config->engine, error) &&
           refuse_radix_cache_of_states(hardware, config, error);
}
