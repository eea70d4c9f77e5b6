#include "scenarios/hardware/engine.h"

#include "scenarios/hardware/scheduler.h"
#include "scenarios/parse/unused.h"
#include "scenarios/parse/words.h"

static const struct {
    const char *engines, *option, *value;
} presets[] = {
    {"vllm|vllm-0.19|sglang|trtllm", "enable-prefix-caching", "true"},
    {"vllm|vllm-0.19|sglang", "enable-chunked-prefill", "true"},
    {"vllm|vllm-0.19|sglang|trtllm", "watermark", "0"},
    {"vllm|vllm-v0|sglang|trtllm", "reuse-empty-blocks-first", "true"},
    {"vllm-0.19", "reuse-empty-blocks-first", "false"},
    {"vllm", "gpu-memory-utilization", "0.92"},
    {"vllm", "reserve-cudagraph-memory", "true"},
    {"vllm-0.19|vllm-v0", "gpu-memory-utilization", "0.9"},
    {"vllm-0.19|vllm-v0", "reserve-cudagraph-memory", "false"},
    {"vllm-v0", "enable-prefix-caching", "false"},
    {"vllm-v0|trtllm", "enable-chunked-prefill", "false"},
    {"vllm-v0", "async-scheduling", "false"},
    {"vllm-v0", "watermark", "0.01"},
    {"sglang", "block-size", "1"},
    {"trtllm", "block-size", "32"},
};

static int32_t small_integer(const Scenario *scenario, const char *name)
{
    return (int32_t)scenario_integer(scenario, name);
}

void engine_apply_preset(Scenario *scenario)
{
    const char *engine = scenario_text(scenario, "engine");
    for (size_t i = 0; i < COUNT_OF(presets); i++) {
        if (words_include(presets[i].engines, '|', engine)) {
            scenario_default(scenario, presets[i].option, "%s", presets[i].value);
        }
    }
}

bool engine_default_is_changed(Arena *arena, const Scenario *scenario, const char *name)
{
    if (!scenario_set_by_user(scenario, name)) {
        return false;
    }
    Scenario *plain = scenario_copy(arena, scenario);
    (void)scenario_set(plain, name, NULL, &(KvsimError){0});
    engine_apply_preset(plain);
    return scenario_number(plain, name) != scenario_number(scenario, name);
}

static bool settle_drafts(Scenario *scenario, const Hardware *hardware, KvsimError *error)
{
    if (!scenario_is(scenario, "num-speculative-tokens", "auto")) {
        return true;
    }
    const Llm *llm = hardware->deployment.llm;
    if (llm == NULL || llm->draft_layers == 0) {
        return FAIL(error,
                    "the draft length is to be the model's own, but %s has no multi-token "
                    "prediction layers; give --num-speculative-tokens",
                    llm != NULL ? llm->name : "a scenario with no --model");
    }
    return scenario_set_number(scenario, "num-speculative-tokens", (double)llm->draft_layers,
                               error);
}

/* SGLang does not overlap its steps in a pipeline. */
static void default_scheduling(Scenario *scenario)
{
    const int32_t drafts = small_integer(scenario, "num-speculative-tokens");
    const bool is_sglang_pipeline = scenario_is(scenario, "engine", "sglang") &&
                                    scenario_integer(scenario, "pipeline-parallel-size") > 1;
    scenario_default(scenario, "num-lookahead-slots", "%d", drafts);
    scenario_default(scenario, "prefill-first", "%d",
                     scenario_is(scenario, "engine", "vllm-v0") &&
                         !scenario_bool(scenario, "enable-chunked-prefill"));
    scenario_default(scenario, "async-scheduling", "%d",
                     drafts == 0 && !scenario_bool(scenario, "prefill-first") &&
                         !is_sglang_pipeline);
}

static void read_engine(const Scenario *scenario, KvsimEngine *engine)
{
    engine->block_size = small_integer(scenario, "block-size");
    engine->max_num_seqs = small_integer(scenario, "max-num-seqs");
    engine->max_num_batched_tokens = small_integer(scenario, "max-num-batched-tokens");
    engine->max_model_len = small_integer(scenario, "max-model-len");
    if (engine->max_num_seqs == 0) {
        engine->max_num_seqs = SGLANG_MAX_RUNNING_REQUESTS; /* until the pool is sized */
    }
    if (engine->max_model_len == 0 && scenario_has(scenario, "max-model-len")) {
        engine->max_model_len = -1; /* "auto" */
    }
    engine->long_prefill_token_threshold = small_integer(scenario, "long-prefill-token-threshold");
    engine->enable_prefix_caching = scenario_bool(scenario, "enable-prefix-caching");
    engine->enable_chunked_prefill = scenario_bool(scenario, "enable-chunked-prefill");
    engine->async_scheduling = scenario_bool(scenario, "async-scheduling");
    engine->scheduler_reserve_full_isl = scenario_bool(scenario, "scheduler-reserve-full-isl");
    engine->reuse_empty_blocks_first = scenario_bool(scenario, "reuse-empty-blocks-first");
    engine->priority_scheduling = scenario_is(scenario, "scheduling-policy", "priority");
    engine->prefill_first = scenario_bool(scenario, "prefill-first");
    engine->swap_on_preemption = scenario_is(scenario, "preemption-mode", "swap");
    engine->watermark = scenario_number(scenario, "watermark");
    engine->max_loras = small_integer(scenario, "max-loras");
    engine->num_speculative_tokens = small_integer(scenario, "num-speculative-tokens");
    if (engine->num_speculative_tokens > 0) {
        engine->lookahead_tokens = small_integer(scenario, "num-lookahead-slots");
        engine->acceptance_rate = scenario_number(scenario, "acceptance-rate");
    }
}

static bool check_engine(const Scenario *scenario, const KvsimEngine *engine, KvsimError *error)
{
    if (runs_vllm(scenario) && engine->max_num_batched_tokens < engine->max_num_seqs) {
        return FAIL(error,
                    "--max-num-batched-tokens (%d) is below --max-num-seqs (%d), which vLLM "
                    "refuses; raise the first or lower the second",
                    engine->max_num_batched_tokens, engine->max_num_seqs);
    }
    if (engine->async_scheduling && engine->prefill_first) {
        return FAIL(error, "--async-scheduling is not modelled together with --prefill-first, the "
                           "default of vllm-v0; leave it out");
    }
    return true;
}

/* The engines take the two together. Here a batch waits for the drafts before it to be verified,
 * and only the estimate of a step's time leaves out the scheduler's work, which the overlap hides.
 */
static void speculate_synchronously(const Scenario *scenario, KvsimEngine *engine, Notes *notes)
{
    if (!engine->async_scheduling || engine->num_speculative_tokens == 0) {
        return;
    }
    engine->async_scheduling = false;
    const bool has_timing = scenario_option(scenario, "profile", &(KvsimError){0}) != NULL;
    if (!has_timing || scenario_has(scenario, "step-time") || scenario_has(scenario, "profile")) {
        notes_warn(notes, "--async-scheduling has no effect: speculation is scheduled "
                          "synchronously here.");
    } else {
        notes_add(notes, "With speculation, --async-scheduling hides the scheduler's time, but an "
                         "arrival can start a step sooner than on a real server.");
    }
}

static void warn_of_idle_options(const Scenario *scenario, const KvsimEngine *engine, Notes *notes)
{
    if (engine->num_speculative_tokens == 0 &&
        (scenario_given(scenario, "acceptance-rate") ||
         scenario_integer(scenario, "num-lookahead-slots") > 0)) {
        notes_warn(notes, "--acceptance-rate and --num-lookahead-slots have no effect without "
                          "--num-speculative-tokens.");
    }
    if (!engine->swap_on_preemption) {
        warn_of_unused(scenario, "swap-space", "--preemption-mode swap", notes);
    }
}

static void warn_of_unservable_prompts(const KvsimEngine *engine, const Hardware *hardware,
                                       Notes *notes)
{
    const int32_t model_len =
        engine->max_model_len > 0 ? engine->max_model_len : hardware->default_max_model_len;
    if (!engine->enable_chunked_prefill && engine->max_num_batched_tokens < model_len) {
        notes_warn(notes,
                   "Without chunked prefill, prompts over --max-num-batched-tokens (%d) are "
                   "rejected, and vLLM would refuse to start with a --max-model-len of %d.",
                   engine->max_num_batched_tokens, model_len);
    }
}

bool engine_configure(Arena *arena, Scenario *scenario, Hardware *hardware, KvsimEngine *engine,
                      Notes *notes, KvsimError *error)
{
    if (!hardware_load(arena, scenario, hardware, notes, error) ||
        !settle_drafts(scenario, hardware, error)) {
        return false;
    }
    if (runs_vllm(scenario) && scenario_bool(scenario, "enforce-eager")) {
        scenario_default(scenario, "reserve-cudagraph-memory", "false"); /* there are none */
    }
    engine_apply_preset(scenario);
    default_scheduling(scenario);
    scheduler_default_limits(scenario, hardware);
    read_engine(scenario, engine);
    speculate_synchronously(scenario, engine, notes);
    warn_of_idle_options(scenario, engine, notes);
    if (runs_vllm(scenario)) {
        warn_of_unservable_prompts(engine, hardware, notes);
    }
    return scheduler_check_options(scenario, engine, notes, error) &&
           check_engine(scenario, engine, error);
}
