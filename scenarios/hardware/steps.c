#include "scenarios/hardware/steps.h"

#include <math.h>

#include "models/coefficients.h"
#include "models/step_estimate.h"
#include "sim/base/text.h"
#include "sim/timing/step_time.h"

static const double LONGEST_EXTRA_S = 3600; /* to load an adapter, or to draft a token */

static bool use_constant(Arena *arena, const Scenario *scenario, Hardware *hardware,
                         KvsimStepModel *step, KvsimError *error)
{
    if (hardware->profile != NULL) {
        return FAIL(error, "--step-time and --profile both set the step times; give only one");
    }
    if (scenario_given(scenario, "tile-overlap")) {
        return FAIL(error, "--tile-overlap has no effect on a constant --step-time; leave one out");
    }
    *step = (KvsimStepModel){.fixed_s = scenario_number(scenario, "step-time")};
    hardware->step_source = STEPS_CONSTANT;
    hardware->step_label = text_format(arena, "Every step takes %g ms.", 1e3 * step->fixed_s);
    return true;
}

static bool use_profile(Arena *arena, const Scenario *scenario, Hardware *hardware,
                        KvsimStepModel *step, Notes *notes, KvsimError *error)
{
    const Profile *profile = hardware->profile;
    const char *difference = NULL;
    if (!profile_apply(arena, profile, &hardware->deployment, step, &difference, error)) {
        error_prefix(error, "%s", scenario_text(scenario, "profile"));
        return false;
    }
    if (difference == NULL) {
        hardware->step_source = STEPS_CALIBRATED;
        hardware->step_error = profile->error;
        hardware->step_label = text_format(
            arena,
            "Step times are calibrated, to about %.1f%% on the load that they were fitted to.",
            100 * profile->error);
        return true;
    }
    hardware->step_source = STEPS_RESCALED;
    hardware->step_error = MIN(hypot(profile->error, DATASHEET_ERROR), LARGEST_STEP_ERROR);
    hardware->step_label = text_format(
        arena, "Step times are rescaled from a profile; expect an error of %.0f%% or more.",
        100 * hardware->step_error);
    notes_warn(notes, "The profile was calibrated with %s, so it is rescaled by the datasheets.",
               difference);
    return true;
}

/* What the measurements behind the estimate's error do not cover. */
static const char *unmeasured_feature(const Deployment *deployment)
{
    const Llm *llm = deployment->llm;
    const WeightFormat *weights = &deployment->weights;
    if (llm->experts > 0) {
        return "a mixture of experts";
    }
    if (llm_count_layers(llm, MIXER_FULL) < llm->layer_count || llm->latent_attention) {
        return "this kind of attention";
    }
    if (deployment->dtype_bytes > 2 || (weights->bits > 0 && weights->math != MATH_FP8)) {
        return "this format of weights";
    }
    return deployment->tensor_parallel_size > 1 && deployment->gpu->link_is_pcie
               ? "tensor parallelism over PCIe"
               : NULL;
}

static void use_datasheet(Arena *arena, Hardware *hardware, KvsimConfig *config)
{
    const Deployment *deployment = &hardware->deployment;
    config->step =
        step_estimate(deployment, &DATASHEET_EFFICIENCY, config->engine.async_scheduling);
    hardware->step_source = STEPS_DATASHEET;
    if (!deployment->gpu->has_bfloat16) {
        hardware->step_error = OLD_GPU_ERROR;
        hardware->step_label = text_format(
            arena,
            "Step times are a datasheet estimate, which was %.0f%% too short on a real T4: GPUs of "
            "that age lack vLLM's fast kernels. Use `kvsim calibrate`.",
            100 * OLD_GPU_ERROR);
        return;
    }
    const char *unmeasured = unmeasured_feature(deployment);
    hardware->step_error = DATASHEET_ERROR;
    hardware->step_label = text_format(
        arena, "Step times are a datasheet estimate, with a known error of about %.0f%%%s%s.",
        100 * DATASHEET_ERROR, unmeasured != NULL ? ", which was not measured for " : "",
        unmeasured != NULL ? unmeasured : "");
}

static double one_token_s(const KvsimStepModel *model)
{
    const StepShape one = {.sequences = 1, .tokens = 1, .context_tokens = 1};
    return (double)step_time(model, &one).time_ps * 1e-12;
}

/* With no draft model, a head of one layer drafts, and reads the output matrix each time. */
static double draft_token_s(const Hardware *hardware)
{
    const Deployment *target = &hardware->deployment;
    if (hardware->draft.llm != NULL) {
        Deployment draft = hardware->draft;
        draft.tensor_parallel_size = target->tensor_parallel_size;
        const KvsimStepModel model = step_estimate(&draft, &DATASHEET_EFFICIENCY, true);
        return one_token_s(&model);
    }
    Llm head = *target->llm;
    head.layers += head.layer_count - 1;
    head.layer_count = 1;
    Deployment draft = *target;
    draft.llm = &head;
    const KvsimStepModel model = step_estimate(&draft, &DATASHEET_EFFICIENCY, true);
    return one_token_s(&model);
}

static void set_extra_times(const Scenario *scenario, const Hardware *hardware, KvsimEngine *engine)
{
    const Deployment *deployment = &hardware->deployment;
    const bool estimable = deployment->llm != NULL && deployment->gpu != NULL;
    double load_s = scenario_number(scenario, "lora-load-time");
    if (!scenario_has(scenario, "lora-load-time") && estimable && engine->max_loras > 0) {
        const int32_t rank = (int32_t)scenario_integer(scenario, "max-lora-rank");
        load_s = (double)deployment_adapter_bytes(deployment, rank) * hardware->gpus_per_replica /
                 hardware->host_bytes_per_s;
    }
    double draft_s = scenario_number(scenario, "draft-token-time");
    if (!scenario_has(scenario, "draft-token-time") && estimable &&
        hardware->step_source != STEPS_CONSTANT && engine->num_speculative_tokens > 0) {
        draft_s = draft_token_s(hardware);
    }
    engine->lora_load_ns = s_to_ns(MIN(load_s, LONGEST_EXTRA_S));
    engine->draft_token_ns =
        s_to_ns(MIN(draft_s * scenario_number(scenario, "step-time-scale"), LONGEST_EXTRA_S));
}

static void apply_what_ifs(Arena *arena, const Scenario *scenario, Hardware *hardware,
                           KvsimStepModel *step)
{
    const double scale = scenario_number(scenario, "step-time-scale");
    coefficients_scale(step, scale);
    step->tile_overlap = scenario_number(scenario, "tile-overlap");
    if (scale != 1) {
        hardware->step_label =
            text_format(arena, "%s That is then multiplied by %g.", hardware->step_label, scale);
    }
    if (step->tile_overlap > 0) {
        hardware->step_label = text_format(
            arena, "%s As a what-if, up to %g%% of memory traffic hides behind compute.",
            hardware->step_label, 100 * step->tile_overlap);
    }
}

bool hardware_fit_steps(Arena *arena, const Scenario *scenario, Hardware *hardware,
                        KvsimConfig *config, Notes *notes, KvsimError *error)
{
    const Deployment *deployment = &hardware->deployment;
    bool chosen = true;
    if (scenario_has(scenario, "step-time")) {
        chosen = use_constant(arena, scenario, hardware, &config->step, error);
    } else if (deployment->llm == NULL || deployment->gpu == NULL) {
        return FAIL(error, "step times need --model and --gpu, or a constant --step-time");
    } else if (hardware->profile != NULL) {
        chosen = use_profile(arena, scenario, hardware, &config->step, notes, error);
    } else {
        use_datasheet(arena, hardware, config);
    }
    if (!chosen) {
        return false;
    }
    apply_what_ifs(arena, scenario, hardware, &config->step);
    set_extra_times(scenario, hardware, &config->engine);
    return step_model_check(&config->step, error);
}
