#include "analysis/studies/size/size.h"

#include "analysis/studies/size/sizing.h"
#include "scenarios/hardware/engine.h"
#include "scenarios/hardware/layout_notes.h"

static bool size_judge(Arena *arena, const SizeOptions *options, SizeVerdict *verdict,
                       KvsimError *error)
{
    const Deployment *deployment = &options->deployment;
    const EngineSettings *settings = &options->settings;
    const Demand demand = options->demand;
    Startup *startup = &verdict->startup;
    *verdict = (SizeVerdict){0};
    if (!startup_run(deployment, settings, startup, error)) {
        return false;
    }
    if (startup->kv_blocks < 0) {
        return true;
    }
    verdict->refusal = startup_explain(arena, deployment, settings, startup);
    verdict->fits = fit_holds(deployment, settings, startup, demand);
    verdict->max_concurrency =
        fit_concurrency(deployment, settings, startup, demand.context_tokens);
    verdict->shortfall_bytes = fit_shortfall_bytes(deployment, settings, startup, demand);
    if (deployment->gpu == NULL) {
        return true;
    }
    if (!verdict->fits) {
        verdict->remedies = fit_remedies(arena, deployment, settings, demand);
    }
    FewestGpus *any = &verdict->fewest;
    FewestGpus *unpipelined = &verdict->fewest_without_pipelining;
    any->exists = fit_fewest_gpus(deployment, settings, demand, true, &any->split);
    unpipelined->exists = fit_fewest_gpus(deployment, settings, demand, false, &unpipelined->split);
    return true;
}

/* The engine must have room for the longest request that it accepts: --max-model-len, or else
 * --context, or else the model's own. Defaults are echoed so that they give the same verdict. */
static bool read_options(Arena *arena, Scenario *scenario, SizeOptions *options, Notes *notes,
                         KvsimError *error)
{
    Hardware hardware;
    KvsimEngine engine = {0};
    if (!scenario_has(scenario, "model")) {
        return FAIL(error, "give --model: a name from `kvsim list models`, or a config.json");
    }
    if (scenario_has(scenario, "context")) {
        scenario_default(scenario, "max-model-len", "%lld",
                         (long long)scenario_integer(scenario, "context"));
    }
    if (!engine_configure(arena, scenario, &hardware, &engine, notes, error)) {
        return false;
    }
    const Llm *llm = hardware.deployment.llm;
    options->deployment = hardware.deployment;
    options->settings = hardware_engine_settings(scenario, &hardware, &engine, notes);
    if (engine.max_model_len == MODEL_LEN_OF_MODEL && llm->max_position > 0) {
        scenario_default(scenario, "max-model-len", "%lld", (long long)llm->max_position);
    }
    scenario_default(scenario, "context", "%lld",
                     (long long)fit_default_context(llm, engine.max_model_len));
    options->demand = (Demand){.context_tokens = scenario_integer(scenario, "context"),
                               .concurrency = scenario_integer(scenario, "concurrency")};
    return true;
}

/* What would keep a replay from holding the requests that the pool has room for. */
static void warn_of_limits(const SizeOptions *options, const Startup *startup, Notes *notes)
{
    const Deployment *deployment = &options->deployment;
    const EngineSettings *settings = &options->settings;
    const Llm *llm = deployment->llm;
    const int64_t context = options->demand.context_tokens;
    if (llm->max_position > 0 && context > llm->max_position) {
        notes_warn(notes, "The context is above the %lld tokens in the model's config.",
                   (long long)llm->max_position);
    } else if (startup->max_model_len > 0 && context > startup->max_model_len) {
        notes_warn(notes, "The context is above --max-model-len, so such requests are rejected.");
    }
    if (startup->kv_blocks > 0 &&
        options->demand.concurrency >
            (int64_t)settings->max_num_seqs * deployment->data_parallel_size) {
        notes_warn(
            notes, "--max-num-seqs lets only %d requests run at once%s, whatever the pool holds.",
            settings->max_num_seqs, deployment->data_parallel_size > 1 ? " on each rank" : "");
    }
    if (deployment->engine == ENGINE_TRTLLM && !settings->enable_chunked_prefill &&
        context > settings->max_num_batched_tokens) {
        notes_warn(notes,
                   "TensorRT-LLM rejects a prompt of over --max-num-batched-tokens (%d), "
                   "unless it has --enable-chunked-prefill.",
                   settings->max_num_batched_tokens);
    }
    if (deployment->pipeline_parallel_size > 1 &&
        (deployment->engine == ENGINE_VLLM_V0 ||
         (deployment->data_parallel_size > 1 && llm->experts > 0))) {
        notes_warn(notes, "This pipeline can be sized, but a replay needs another split: it models "
                          "none under vllm-v0, or of data-parallel ranks that share experts.");
    }
}

static void add_notes(const SizeOptions *options, const Startup *startup, Notes *notes)
{
    const Deployment *deployment = &options->deployment;
    warn_of_limits(options, startup, notes);
    layout_notes_add(deployment, &options->settings, startup, notes);
    if (deployment->gpu == NULL) {
        return;
    }
    if (deployment->engine == ENGINE_SGLANG) {
        notes_add(notes,
                  "SGLang takes its activations and CUDA graphs from the headroom, which a "
                  "mem_fraction_static of %g leaves.",
                  startup->budget.utilization);
    } else if (deployment_is_vllm(deployment) && !options->settings.reserve_cudagraph_memory) {
        notes_add(notes, "This engine takes its CUDA graphs from the headroom.");
    }
}

bool size_study(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Notes notes = {.arena = arena};
    SizeOptions options;
    SizeVerdict verdict;
    if (!read_options(arena, study->scenario, &options, &notes, error) ||
        !size_judge(arena, &options, &verdict, error)) {
        return false;
    }
    *result = result_create(arena, "size", study->scenario);
    size_to_json(arena, &options, &verdict, *result);
    if (verdict.startup.kv_blocks >= 0) {
        result_set_passed(arena, *result, verdict.refusal == NULL);
    }
    add_notes(&options, &verdict.startup, &notes);
    notes_to_json(arena, &notes, *result);
    return true;
}
