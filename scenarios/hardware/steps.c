#include "scenarios/hardware/steps.h"

#include <math.h>
#include <string.h>

#include "models/timing/estimate.h"
#include "models/timing/measured.h"
#include "models/timing/roofline.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/unused.h"
#include "sim/base/text.h"
#include "sim/timing/step_model.h"

static const double LONGEST_EXTRA_S = 3600; /* to load an adapter, or to draft a token */

enum {
    DEFAULT_GRAPH_TOKENS = 512
};

static bool wants_measured(const Scenario *scenario)
{
    return scenario_has(scenario, "profile") && scenario_is(scenario, "profile", "measured");
}

bool hardware_load_profile(Arena *arena, const Scenario *scenario, Hardware *hardware,
                           KvsimError *error)
{
    const char *path = scenario_text(scenario, "profile");
    if (path == NULL || wants_measured(scenario)) {
        return true;
    }
    cJSON *document = NULL;
    Profile *profile = ARENA_NEW(arena, Profile);
    if (!file_read_json(arena, path, &document, error)) {
        return false;
    }
    if (!profile_from_json(arena, document, profile, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    hardware->profile = profile;
    return true;
}

/* ---- How steps are run ---- */

/* vLLM's graphs also take prefills, so it captures them up to twice its largest decode batch. */
static int32_t graph_tokens(const Scenario *scenario, const Deployment *deployment,
                            const KvsimEngine *engine)
{
    if (scenario_bool(scenario, "enforce-eager")) {
        return 0;
    }
    if (scenario_has(scenario, "max-cudagraph-capture-size")) {
        return (int32_t)scenario_integer(scenario, "max-cudagraph-capture-size");
    }
    const int64_t request_tokens = 1 + engine->num_speculative_tokens;
    const int64_t decode_tokens = engine->max_num_seqs * request_tokens;
    const int64_t limits[RUNTIME_COUNT] = {
        [RUNTIME_VLLM] = MIN(2 * decode_tokens, DEFAULT_GRAPH_TOKENS),
        [RUNTIME_SGLANG] = MIN(decode_tokens, DEFAULT_GRAPH_TOKENS * request_tokens),
        [RUNTIME_TRTLLM] = MIN(decode_tokens, 1000000)};
    return (int32_t)limits[runtime_of(deployment)];
}

static void read_settings(const Scenario *scenario, Hardware *hardware, const KvsimConfig *config,
                          Notes *notes)
{
    const Deployment *deployment = &hardware->deployment;
    const bool exchanges = config->data_parallel_lockstep && deployment->data_parallel_size > 1 &&
                           deployment->enable_expert_parallel;
    hardware->step_settings =
        (StepSettings){.async_scheduling = config->engine.num_speculative_tokens > 0
                                               ? scenario_bool(scenario, "async-scheduling")
                                               : config->engine.async_scheduling,
                       .graph_tokens = graph_tokens(scenario, deployment, &config->engine),
                       .dual_batch_overlap = exchanges && scenario_bool(scenario, "enable-dbo")};
    if (!exchanges) {
        warn_of_unused(scenario, "enable-dbo", "data-parallel ranks with --enable-expert-parallel",
                       notes);
    }
    if (scenario_bool(scenario, "enforce-eager")) {
        warn_of_unused(scenario, "max-cudagraph-capture-size", "CUDA graphs", notes);
    }
}

/* ---- Where the times come from ---- */

static bool use_constant(Arena *arena, const Scenario *scenario, Hardware *hardware,
                         StepCosts *costs, KvsimError *error)
{
    if (scenario_has(scenario, "profile")) {
        return FAIL(error, "--step-time and --profile both set the step times; give only one");
    }
    *costs = (StepCosts){.step.fixed_s = scenario_number(scenario, "step-time")};
    hardware->step_source = STEPS_CONSTANT;
    hardware->step_label = text_format(arena, "Every step takes %g ms.", 1e3 * costs->step.fixed_s);
    return refuse_unused(arena, scenario, "tile-overlap",
                         "has no effect on a constant --step-time; leave one out", error);
}

static ErrorBar estimate_error(const Hardware *hardware, const char **unmeasured)
{
    return datasheet_error(&hardware->deployment, &hardware->step_settings,
                           hardware->role != KVSIM_ROLE_BOTH, unmeasured);
}

static void state_error(Hardware *hardware, StepSource source, ErrorBar bar)
{
    hardware->step_source = source;
    hardware->step_error = bar.tpot;
    hardware->ttft_error = bar.ttft;
}

static const char *show_error(Arena *arena, const Hardware *hardware)
{
    return text_format(arena, "four in five within %.0f%% in mean TPOT and %.0f%% in client TTFT",
                       100 * hardware->step_error, 100 * hardware->ttft_error);
}

static void state_rescaled(Arena *arena, Hardware *hardware)
{
    const char *unmeasured = NULL;
    state_error(hardware, STEPS_RESCALED, estimate_error(hardware, &unmeasured));
    hardware->step_label = text_format(arena,
                                       "Step times are rescaled from a profile; expect an error of "
                                       "up to %.0f%%, as from a datasheet.",
                                       100 * hardware->step_error);
}

static bool use_profile(Arena *arena, const Scenario *scenario, Hardware *hardware,
                        StepCosts *costs, Notes *notes, KvsimError *error)
{
    const Profile *profile = hardware->profile;
    profile = hardware->role == KVSIM_ROLE_PREFILL && profile->prefill != NULL ? profile->prefill
                                                                               : profile;
    const char *difference = NULL;
    if (!profile_apply(arena, profile, &hardware->deployment, hardware->step_settings, costs,
                       &difference, error)) {
        error_prefix(error, "%s", scenario_text(scenario, "profile"));
        return false;
    }
    if (difference != NULL) {
        state_rescaled(arena, hardware);
        notes_warn(notes,
                   "The profile was calibrated with %s, so it is rescaled by the datasheets.",
                   difference);
    } else {
        const char *unmeasured = NULL;
        ErrorBar bar = profile->error;
        bar.ttft = bar.ttft > 0 ? bar.ttft : estimate_error(hardware, &unmeasured).ttft;
        state_error(hardware, STEPS_CALIBRATED, bar);
        hardware->step_label =
            text_format(arena, "Step times are calibrated, with a known error of about %.3g%%.",
                        bar.tpot < 0.1 ? round(1000 * bar.tpot) / 10 : round(100 * bar.tpot));
    }
    return true;
}

static StepCosts estimate_of(const Deployment *deployment, const StepSettings *settings)
{
    const Operators operators = operators_of(deployment, settings);
    return estimate_costs(&operators, &FITTED_EFFICIENCY);
}

static bool use_measured(Arena *arena, Hardware *hardware, StepCosts *costs, Notes *notes,
                         KvsimError *error)
{
    const Deployment *deployment = &hardware->deployment;
    const ProfileSubject subject = profile_subject(deployment, true);
    const MeasuredProfile *profile = measured_find(&subject);
    if (profile == NULL) {
        return FAIL(
            error,
            "--profile measured has nothing for %.100s on %.100s with --engine %s "
            "--quantization %s. The nearest are %s. Leave it out for the datasheet estimate",
            subject.model, subject.gpu, subject.engine, subject.quantization,
            measured_nearest(arena, &subject));
    }
    *costs = estimate_of(deployment, &hardware->step_settings);
    measured_apply(profile, costs);
    hardware->measured = profile;
    if (hardware->role != KVSIM_ROLE_BOTH || hardware->step_settings.graph_tokens == 0 ||
        !measured_has_layout(arena, profile, deployment)) {
        state_rescaled(arena, hardware);
        notes_warn(notes,
                   "The measured profile is of aggregated servers with CUDA graphs at %s so it is "
                   "rescaled by the datasheets.",
                   profile->layouts);
        return true;
    }
    state_error(hardware, STEPS_CALIBRATED, profile->error);
    hardware->step_label = text_format(
        arena,
        "Step times are fitted to %d points that %s measured on %s %s; of points held out, %s.",
        profile->points, profile->source, profile->engine, profile->engine_version,
        show_error(arena, hardware));
    return true;
}

static void use_datasheet(Arena *arena, Hardware *hardware, StepCosts *costs)
{
    const Deployment *deployment = &hardware->deployment;
    const char *unmeasured = NULL;
    *costs = estimate_of(deployment, &hardware->step_settings);
    state_error(hardware, STEPS_DATASHEET, estimate_error(hardware, &unmeasured));
    Text label = {.arena = arena};
    text_add(&label, "Step times are a datasheet estimate");
    if (!deployment->gpu->has_bfloat16) {
        text_add(&label,
                 ", which is rough for GPUs too old for the engines' fast kernels: allow %.0f%% in "
                 "mean TPOT, or use `kvsim calibrate`.",
                 100 * hardware->step_error);
    } else if (unmeasured != NULL) {
        text_add(
            &label,
            ", which was not measured for %s: allow %.0f%% in mean TPOT and %.0f%% in client TTFT.",
            unmeasured, 100 * hardware->step_error, 100 * hardware->ttft_error);
    } else {
        text_add(&label, "; of measured deployments like this, %s.", show_error(arena, hardware));
    }
    const ProfileSubject subject = profile_subject(deployment, true);
    const MeasuredProfile *profile = measured_find(&subject);
    if (profile != NULL && hardware->role == KVSIM_ROLE_BOTH &&
        measured_has_layout(arena, profile, deployment)) {
        text_add(&label,
                 " --profile measured is within %.0f%% in TPOT for this deployment on %s %s.",
                 100 * profile->error.tpot, profile->engine, profile->engine_version);
    }
    hardware->step_label = text_string(&label);
}

static bool choose_costs(Arena *arena, const Scenario *scenario, Hardware *hardware,
                         const KvsimConfig *config, StepCosts *costs, Notes *notes,
                         KvsimError *error)
{
    if (scenario_has(scenario, "step-time")) {
        return use_constant(arena, scenario, hardware, costs, error);
    }
    if (hardware->deployment.llm == NULL || hardware->deployment.gpu == NULL) {
        return FAIL(error, "step times need --model and --gpu, or a constant --step-time");
    }
    read_settings(scenario, hardware, config, notes);
    if (hardware->profile != NULL) {
        return use_profile(arena, scenario, hardware, costs, notes, error);
    }
    if (wants_measured(scenario)) {
        return use_measured(arena, hardware, costs, notes, error);
    }
    use_datasheet(arena, hardware, costs);
    return true;
}

/* ---- Times beside the step's ---- */

/* With no draft model, a head of one layer drafts, and reads the output matrix each time. */
static double draft_token_s(const Hardware *hardware, bool by_operator)
{
    const Deployment *target = &hardware->deployment;
    Deployment draft = hardware->draft.llm != NULL ? hardware->draft : *target;
    Llm head = *target->llm;
    if (hardware->draft.llm == NULL) {
        head.layers += head.layer_count - 1;
        head.layer_count = 1;
        draft.llm = &head;
    }
    draft.tensor_parallel_size = target->tensor_parallel_size;
    draft.pipeline_parallel_size = 1;
    const StepSettings settings = {.async_scheduling = true,
                                   .graph_tokens = hardware->step_settings.graph_tokens};
    const StepCosts costs = by_operator ? estimate_of(&draft, &settings)
                                        : (StepCosts){.step = roofline_estimate(&draft, true)};
    return costs_step_s(&costs, &(StepShape){.sequences = 1, .tokens = 1, .context_tokens = 1});
}

static void set_extra_times(const Scenario *scenario, const Hardware *hardware, bool by_operator,
                            KvsimEngine *engine)
{
    const Deployment *deployment = &hardware->deployment;
    const bool estimable = deployment->llm != NULL && deployment->gpu != NULL;
    double load_s = scenario_number(scenario, "lora-load-time");
    if (!scenario_has(scenario, "lora-load-time") && estimable && engine->max_loras > 0) {
        const int32_t rank = (int32_t)scenario_integer(scenario, "max-lora-rank");
        load_s = (double)deployment_adapter_bytes(deployment, rank) *
                 deployment->tensor_parallel_size * deployment->pipeline_parallel_size /
                 hardware->host_bytes_per_s;
    }
    double draft_s = scenario_number(scenario, "draft-token-time");
    if (!scenario_has(scenario, "draft-token-time") && estimable &&
        hardware->step_source != STEPS_CONSTANT && engine->num_speculative_tokens > 0) {
        draft_s = draft_token_s(hardware, by_operator);
    }
    engine->lora_load_ns = s_to_ns(MIN(load_s, LONGEST_EXTRA_S));
    engine->draft_token_ns =
        s_to_ns(MIN(draft_s * scenario_number(scenario, "step-time-scale"), LONGEST_EXTRA_S));
}

static void apply_what_ifs(Arena *arena, const Scenario *scenario, Hardware *hardware,
                           StepCosts *costs)
{
    const double scale = scenario_number(scenario, "step-time-scale");
    const double overlap = scenario_number(scenario, "tile-overlap");
    costs_scale(costs, scale);
    costs->step.tile_overlap = overlap;
    if (scenario_has(scenario, "front-end-time")) {
        costs->front_end_s = scenario_number(scenario, "front-end-time");
        costs->front_end_token_s = 0;
    }
    if (scale != 1) {
        hardware->step_label = text_format(arena, "%s Step times are then multiplied by %g.",
                                           hardware->step_label, scale);
    }
    if (overlap > 0) {
        hardware->step_label = text_format(
            arena, "%s As a what-if, up to %g%% of memory traffic hides behind compute.",
            hardware->step_label, 100 * overlap);
    }
}

bool hardware_fit_steps(Arena *arena, const Scenario *scenario, Hardware *hardware,
                        KvsimConfig *config, Notes *notes, KvsimError *error)
{
    StepCosts costs;
    if (!choose_costs(arena, scenario, hardware, config, &costs, notes, error)) {
        return false;
    }
    if (!costs.by_operator) {
        warn_of_unused(scenario, "enforce-eager max-cudagraph-capture-size enable-dbo",
                       "a datasheet estimate or a profile of schema 2", notes);
    }
    apply_what_ifs(arena, scenario, hardware, &costs);
    costs_to_config(arena, &costs, config);
    set_extra_times(scenario, hardware, costs.by_operator, &config->engine);
    return timing_check(config, error);
}

void hardware_describe_steps(Arena *arena, const Hardware *hardware, cJSON *object)
{
    static const char *const sources[] = {[STEPS_CONSTANT] = "constant",
                                          [STEPS_DATASHEET] = "datasheet",
                                          [STEPS_CALIBRATED] = "calibrated",
                                          [STEPS_RESCALED] = "rescaled"};
    json_add_string(arena, object, "source", sources[hardware->step_source]);
    json_add_number(arena, object, "error", hardware->step_error);
    json_add_number(arena, object, "ttft_error", hardware->ttft_error);
    json_add_string(arena, object, "label", hardware->step_label);
    if (hardware->measured != NULL) {
        cJSON *measured = json_add_object(arena, object, "measured");
        json_add_string(arena, measured, "source", hardware->measured->source);
        json_add_string(arena, measured, "engine_version", hardware->measured->engine_version);
        json_add_integer(arena, measured, "points", hardware->measured->points);
    }
}
