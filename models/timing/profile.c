#include "models/timing/profile.h"

#include <math.h>
#include <string.h>

#include "models/fields.h"
#include "models/timing/estimate.h"
#include "models/timing/roofline.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

/* Schema 1 has the coefficients of a KvsimStepModel alone, and corrects the roofline estimate. */
enum {
    ROOFLINE_SCHEMA = 1,
    PROFILE_SCHEMA = 2,
    MAX_PARALLEL_SIZE = 1 << 16
};

ProfileSubject profile_subject(const Deployment *deployment, bool async_scheduling)
{
    const Llm *llm = deployment->llm;
    ProfileSubject subject = {.model = llm->name,
                              .gpu = deployment->gpu->name,
                              .parameters = llm_parameters(llm),
                              .bandwidth_gb_s = deployment->gpu->bandwidth_bytes_per_s / 1e9,
                              .fp16_tflops = deployment->gpu->fp16_flops / 1e12,
                              .tensor_parallel_size = deployment->tensor_parallel_size,
                              .data_parallel_size = deployment->data_parallel_size,
                              .pipeline_parallel_size = deployment->pipeline_parallel_size,
                              .decode_context_parallel_size =
                                  deployment->decode_context_parallel_size,
                              .enable_expert_parallel = deployment->enable_expert_parallel,
                              .engine = runtime_name(runtime_of(deployment)),
                              .dtype = deployment->dtype,
                              .quantization = deployment->weights.name,
                              .kv_cache_dtype = deployment->kv_cache_dtype,
                              .async_scheduling = async_scheduling};
    for (int64_t i = 0; i < llm->layer_count; i++) {
        subject.kv_elements_per_token += llm->layers[i].kv_heads * llm->layers[i].kv_head_elements;
    }
    return subject;
}

/* ---- As JSON ---- */

static void costs_to_json(Arena *arena, const StepCosts *costs, cJSON *object)
{
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        if (coefficient_of(costs, i) > 0) {
            json_add_number(arena, object, COEFFICIENTS[i].key, coefficient_of(costs, i));
        }
    }
    json_add_number(arena, object, "serial_share", costs->step.serial_share);
    if (costs->step.expert_share > 0) {
        json_add_number(arena, object, "expert_serial_share", costs->operators.expert_serial_share);
        json_add_number(arena, object, "expert_imbalance", costs->operators.expert_imbalance);
    }
    json_add_number(arena, object, "front_end_s", costs->front_end_s);
    json_add_number(arena, object, "front_end_token_s", costs->front_end_token_s);
}

static void group_to_json(Arena *arena, const Profile *profile, cJSON *object)
{
    const ProfileSubject *subject = &profile->subject;
    json_add_integer(arena, object, "schema", PROFILE_SCHEMA);
    json_add_string(arena, object, "model", subject->model);
    json_add_integer(arena, object, "parameters", subject->parameters);
    json_add_integer(arena, object, "kv_elements_per_token", subject->kv_elements_per_token);
    json_add_string(arena, object, "gpu", subject->gpu);
    json_add_number(arena, object, "bandwidth_gb_s", subject->bandwidth_gb_s);
    json_add_number(arena, object, "fp16_tflops", subject->fp16_tflops);
    json_add_integer(arena, object, "tensor_parallel_size", subject->tensor_parallel_size);
    json_add_integer(arena, object, "data_parallel_size", subject->data_parallel_size);
    json_add_integer(arena, object, "pipeline_parallel_size", subject->pipeline_parallel_size);
    json_add_integer(arena, object, "decode_context_parallel_size",
                     subject->decode_context_parallel_size);
    json_add_bool(arena, object, "enable_expert_parallel", subject->enable_expert_parallel);
    json_add_string(arena, object, "engine", subject->engine);
    json_add_string(arena, object, "dtype", subject->dtype);
    json_add_string(arena, object, "quantization", subject->quantization);
    json_add_string(arena, object, "kv_cache_dtype", subject->kv_cache_dtype);
    json_add_bool(arena, object, "async_scheduling", subject->async_scheduling);
    json_add_number(arena, object, "error", profile->error.tpot);
    json_add_number(arena, object, "ttft_error",
                    profile->error.ttft > 0 ? profile->error.ttft : NAN);
    costs_to_json(arena, &profile->fitted, json_add_object(arena, object, "step"));
    costs_to_json(arena, &profile->datasheet, json_add_object(arena, object, "datasheet"));
}

void profile_to_json(Arena *arena, const Profile *profile, cJSON *object)
{
    group_to_json(arena, profile, object);
    if (profile->prefill != NULL) {
        group_to_json(arena, profile->prefill, json_add_object(arena, object, "prefill"));
    }
}

#define ROOFLINE_KEYS                                                                              \
    "fixed_s sequence_s token_overhead_s weight_read_s token_s expert_read_s expert_token_s "      \
    "kv_read_s attention_pair_s window_kv_read_s window_pair_s mixed_kv_read_s serial_share"
#define OPERATOR_KEYS                                                                              \
    "launch_s one_shot_token_s ring_latency_s expert_serial_share expert_imbalance front_end_s "   \
    "front_end_token_s"

static bool costs_from_json(const Fields *root, const char *key, bool by_operator, StepCosts *costs)
{
    Fields fields = fields_of(field_value(root, key), root->error);
    fields_allow_only(&fields, by_operator ? ROOFLINE_KEYS " " OPERATOR_KEYS : ROOFLINE_KEYS);
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(costs, i, field_number(&fields, COEFFICIENTS[i].key, 0, 1e6, 0));
    }
    costs->by_operator = by_operator;
    costs->step.serial_share = field_number(&fields, "serial_share", 0, 1, 0);
    costs->operators.expert_serial_share = field_number(&fields, "expert_serial_share", 0, 1, 0);
    costs->operators.expert_imbalance = field_number(&fields, "expert_imbalance", 0, 1e6, 0);
    costs->front_end_s = field_number(&fields, "front_end_s", 0, 1e6, 0);
    costs->front_end_token_s = field_number(&fields, "front_end_token_s", 0, 1, 0);
    if (fields.failed || !step_model_check(&costs->step, root->error)) {
        error_prefix(root->error, "\"%s\"", key);
        return false;
    }
    return true;
}

static const char *required_text(Fields *fields, const char *key)
{
    if (field_value(fields, key) == NULL) {
        fields_fail(fields, "\"%s\" is missing; write the profile again with `kvsim calibrate`",
                    key);
    }
    return field_text(fields, key, "");
}

static int32_t parallel_size(Fields *fields, const char *key)
{
    return field_value(fields, key) != NULL ? (int32_t)field_count(fields, key, MAX_PARALLEL_SIZE)
                                            : 1;
}

static bool group_from_json(const cJSON *object, Profile *profile, KvsimError *error)
{
    Fields fields = fields_of(object, error);
    if (field_value(&fields, "step") == NULL) {
        return FAIL(error, "not a profile: it has no \"step\". `kvsim calibrate --out` writes one");
    }
    const int64_t schema = field_count(&fields, "schema", INT32_MAX);
    if (schema > PROFILE_SCHEMA) {
        return FAIL(error, "its \"schema\" is newer than this kvsim reads; upgrade kvsim");
    }
    *profile = (Profile){0};
    ProfileSubject *subject = &profile->subject;
    subject->model = required_text(&fields, "model");
    subject->parameters = field_count(&fields, "parameters", INT64_C(1) << 53);
    subject->kv_elements_per_token =
        field_count(&fields, "kv_elements_per_token", INT64_C(1) << 53);
    subject->gpu = required_text(&fields, "gpu");
    subject->bandwidth_gb_s = field_number(&fields, "bandwidth_gb_s", 1, 1e7, REQUIRED_NUMBER);
    subject->fp16_tflops = field_number(&fields, "fp16_tflops", 0.1, 1e7, REQUIRED_NUMBER);
    subject->tensor_parallel_size =
        (int32_t)field_count(&fields, "tensor_parallel_size", MAX_PARALLEL_SIZE);
    subject->data_parallel_size = parallel_size(&fields, "data_parallel_size");
    subject->pipeline_parallel_size = parallel_size(&fields, "pipeline_parallel_size");
    subject->decode_context_parallel_size = parallel_size(&fields, "decode_context_parallel_size");
    subject->enable_expert_parallel = field_flag(&fields, "enable_expert_parallel", false);
    subject->engine = field_text(&fields, "engine", "vllm");
    subject->dtype = required_text(&fields, "dtype");
    subject->quantization = required_text(&fields, "quantization");
    subject->kv_cache_dtype = required_text(&fields, "kv_cache_dtype");
    subject->async_scheduling = field_flag(&fields, "async_scheduling", true);
    profile->error.tpot = field_number(&fields, "error", 0, 1, REQUIRED_NUMBER);
    profile->error.ttft = field_number(&fields, "ttft_error", 0, 1e6, 0);
    const bool by_operator = schema > ROOFLINE_SCHEMA;
    return !fields.failed && costs_from_json(&fields, "step", by_operator, &profile->fitted) &&
           costs_from_json(&fields, "datasheet", by_operator, &profile->datasheet);
}

bool profile_from_json(Arena *arena, const cJSON *document, Profile *profile, KvsimError *error)
{
    const cJSON *nested = json_at(document, "profile"); /* as in calibrate's own --json */
    const cJSON *object = cJSON_IsObject(nested) ? nested : document;
    if (!group_from_json(object, profile, error)) {
        return false;
    }
    if (json_at(object, "prefill") == NULL) {
        return true;
    }
    Profile *prefill = ARENA_NEW(arena, Profile);
    profile->prefill = prefill;
    if (!group_from_json(json_at(object, "prefill"), prefill, error)) {
        error_prefix(error, "\"prefill\"");
        return false;
    }
    return true;
}

/* ---- On another deployment ---- */

static bool nearly_equal(double a, double b)
{
    return fabs(a - b) <= 1e-3 * MAX(a, b);
}

bool profile_same_model(const ProfileSubject *a, const ProfileSubject *b)
{
    return nearly_equal((double)a->parameters, (double)b->parameters) &&
           a->kv_elements_per_token == b->kv_elements_per_token;
}

bool profile_same_gpu(const ProfileSubject *a, const ProfileSubject *b)
{
    return nearly_equal(a->bandwidth_gb_s, b->bandwidth_gb_s) &&
           nearly_equal(a->fp16_tflops, b->fp16_tflops);
}

static void add_if(Text *text, bool differs, const char *option, const char *value)
{
    if (differs) {
        text_add(text, "%s--%s%s%s", text->length > 0 ? " " : "", option, *value != '\0' ? " " : "",
                 value);
    }
}

static void add_if_other_size(Text *text, const char *option, int32_t made, int32_t now)
{
    add_if(text, made != now, option, text_format(text->arena, "%d", made));
}

static void add_if_other_name(Text *text, const char *option, const char *made, const char *now)
{
    add_if(text, strcmp(made, now) != 0, option, made);
}

/* The options that the profile was made with, where they differ; or NULL. */
static const char *difference_of(Arena *arena, const ProfileSubject *made,
                                 const ProfileSubject *now)
{
    Text text = {.arena = arena};
    add_if(&text, !profile_same_model(made, now), "model", made->model);
    add_if(&text, !profile_same_gpu(made, now), "gpu", made->gpu);
    add_if_other_size(&text, "tensor-parallel-size", made->tensor_parallel_size,
                      now->tensor_parallel_size);
    add_if_other_size(&text, "data-parallel-size", made->data_parallel_size,
                      now->data_parallel_size);
    add_if_other_size(&text, "pipeline-parallel-size", made->pipeline_parallel_size,
                      now->pipeline_parallel_size);
    add_if_other_size(&text, "decode-context-parallel-size", made->decode_context_parallel_size,
                      now->decode_context_parallel_size);
    add_if(&text, made->enable_expert_parallel != now->enable_expert_parallel,
           made->enable_expert_parallel ? "enable-expert-parallel" : "no-enable-expert-parallel",
           "");
    add_if_other_name(&text, "engine", made->engine, now->engine);
    add_if_other_name(&text, "dtype", made->dtype, now->dtype);
    add_if_other_name(&text, "quantization", made->quantization, now->quantization);
    add_if_other_name(&text, "kv-cache-dtype", made->kv_cache_dtype, now->kv_cache_dtype);
    return text.bytes;
}

/* A term that the profile's deployment lacked keeps its estimate. */
static double rescaled(double estimate, double fitted, double datasheet)
{
    return (datasheet > 0 ? fitted / datasheet : 1) * estimate;
}

static void correct(const Profile *profile, bool same_deployment, StepCosts *costs)
{
    const StepCosts *fitted = &profile->fitted;
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(costs, i,
                        same_deployment
                            ? coefficient_of(fitted, i)
                            : rescaled(coefficient_of(costs, i), coefficient_of(fitted, i),
                                       coefficient_of(&profile->datasheet, i)));
    }
    costs->step.serial_share = fitted->step.serial_share;
    if (fitted->by_operator) {
        costs->front_end_s = fitted->front_end_s;
        costs->front_end_token_s = fitted->front_end_token_s;
    }
    if (same_deployment) {
        costs->operators.expert_serial_share = fitted->operators.expert_serial_share;
        costs->operators.expert_imbalance = fitted->operators.expert_imbalance;
    }
}

bool profile_apply(Arena *arena, const Profile *profile, const Deployment *deployment,
                   StepSettings settings, StepCosts *costs, const char **difference,
                   KvsimError *error)
{
    const ProfileSubject *made = &profile->subject;
    const ProfileSubject now = profile_subject(deployment, made->async_scheduling);
    if (!profile_same_model(made, &now) && !profile_same_gpu(made, &now)) {
        return FAIL(error,
                    "it was calibrated for %.200s on %.200s, which says nothing of %s on %s; "
                    "calibrate those, or leave out --profile",
                    made->model, made->gpu, now.model, now.gpu);
    }
    settings.async_scheduling = made->async_scheduling;
    const Operators operators = operators_of(deployment, &settings);
    *costs = estimate_costs(&operators, &FITTED_EFFICIENCY);
    if (!profile->fitted.by_operator) {
        if (operators.expert_ranks > 1) {
            return FAIL(error, "a profile of schema 1 has no times for experts that data-parallel "
                               "ranks share; run `kvsim calibrate` again");
        }
        *costs = (StepCosts){.step = roofline_estimate(deployment, made->async_scheduling),
                             .front_end_s = costs->front_end_s,
                             .front_end_token_s = costs->front_end_token_s};
    }
    *difference = difference_of(arena, made, &now);
    correct(profile, *difference == NULL, costs);
    return true;
}
