#include "models/profile.h"

#include <math.h>
#include <string.h>

#include "models/coefficients.h"
#include "models/fields.h"
#include "models/step_estimate.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "sim/timing/step_time.h"

enum {
    PROFILE_SCHEMA = 1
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

static void step_to_json(Arena *arena, const KvsimStepModel *model, cJSON *object)
{
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        if (coefficient_of(model, i) > 0) {
            json_add_number(arena, object, COEFFICIENTS[i].key, coefficient_of(model, i));
        }
    }
    json_add_number(arena, object, "serial_share", model->serial_share);
}

void profile_to_json(Arena *arena, const Profile *profile, cJSON *object)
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
    json_add_string(arena, object, "dtype", subject->dtype);
    json_add_string(arena, object, "quantization", subject->quantization);
    json_add_string(arena, object, "kv_cache_dtype", subject->kv_cache_dtype);
    json_add_bool(arena, object, "async_scheduling", subject->async_scheduling);
    json_add_number(arena, object, "error", profile->error);
    step_to_json(arena, &profile->step, json_add_object(arena, object, "step"));
    step_to_json(arena, &profile->datasheet, json_add_object(arena, object, "datasheet"));
}

static bool step_from_json(const Fields *root, const char *key, KvsimStepModel *model)
{
    Fields fields = fields_of(field_value(root, key), root->error);
    fields_allow_only(&fields, "fixed_s sequence_s token_overhead_s weight_read_s token_s "
                               "expert_read_s expert_token_s kv_read_s attention_pair_s "
                               "window_kv_read_s window_pair_s mixed_kv_read_s serial_share");
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(model, i, field_number(&fields, COEFFICIENTS[i].key, 0, 1e6, 0));
    }
    model->serial_share = field_number(&fields, "serial_share", 0, 1, 0);
    if (fields.failed || !step_model_check(model, root->error)) {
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

bool profile_from_json(const cJSON *document, Profile *profile, KvsimError *error)
{
    const cJSON *nested = json_at(document, "profile"); /* as in calibrate's own --json */
    Fields fields = fields_of(cJSON_IsObject(nested) ? nested : document, error);
    if (field_value(&fields, "step") == NULL) {
        return FAIL(error, "not a profile: it has no \"step\". `kvsim calibrate --out` writes one");
    }
    if (field_count(&fields, "schema", INT32_MAX) != PROFILE_SCHEMA) {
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
    subject->tensor_parallel_size = (int32_t)field_count(&fields, "tensor_parallel_size", 1 << 16);
    subject->dtype = required_text(&fields, "dtype");
    subject->quantization = required_text(&fields, "quantization");
    subject->kv_cache_dtype = required_text(&fields, "kv_cache_dtype");
    subject->async_scheduling = field_flag(&fields, "async_scheduling", true);
    profile->error = field_number(&fields, "error", 0, 1, REQUIRED_NUMBER);
    return !fields.failed && step_from_json(&fields, "step", &profile->step) &&
           step_from_json(&fields, "datasheet", &profile->datasheet);
}

/* ---- On another deployment ---- */

static bool nearly_equal(double a, double b)
{
    return fabs(a - b) <= 1e-3 * MAX(a, b);
}

static void add_if_differs(Text *text, bool differs, const char *option, const char *value)
{
    if (differs) {
        text_add(text, "%s--%s %s", text->length > 0 ? " " : "", option, value);
    }
}

/* A term that the profile's model lacked keeps its estimate. */
static void rescale(const Profile *profile, KvsimStepModel *estimate)
{
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        const double was_s = coefficient_of(&profile->datasheet, i);
        const double factor = was_s > 0 ? coefficient_of(&profile->step, i) / was_s : 1;
        coefficient_set(estimate, i, factor * coefficient_of(estimate, i));
    }
}

bool profile_apply(Arena *arena, const Profile *profile, const Deployment *deployment,
                   KvsimStepModel *step, const char **difference, KvsimError *error)
{
    const ProfileSubject *made = &profile->subject;
    const ProfileSubject now = profile_subject(deployment, made->async_scheduling);
    const bool other_model = !nearly_equal((double)made->parameters, (double)now.parameters) ||
                             made->kv_elements_per_token != now.kv_elements_per_token;
    const bool other_gpu = !nearly_equal(made->bandwidth_gb_s, now.bandwidth_gb_s) ||
                           !nearly_equal(made->fp16_tflops, now.fp16_tflops);
    if (other_model && other_gpu) {
        return FAIL(error,
                    "it was calibrated for %.200s on %.200s, which says nothing of %s on %s; "
                    "calibrate those, or leave out --profile",
                    made->model, made->gpu, now.model, now.gpu);
    }
    Text text = {.arena = arena};
    add_if_differs(&text, other_model, "model", made->model);
    add_if_differs(&text, other_gpu, "gpu", made->gpu);
    add_if_differs(&text, made->tensor_parallel_size != now.tensor_parallel_size,
                   "tensor-parallel-size", text_format(arena, "%d", made->tensor_parallel_size));
    add_if_differs(&text, strcmp(made->dtype, now.dtype) != 0, "dtype", made->dtype);
    add_if_differs(&text, strcmp(made->quantization, now.quantization) != 0, "quantization",
                   made->quantization);
    add_if_differs(&text, strcmp(made->kv_cache_dtype, now.kv_cache_dtype) != 0, "kv-cache-dtype",
                   made->kv_cache_dtype);
    *difference = text.bytes;

    *step = step_estimate(deployment, &DATASHEET_EFFICIENCY, made->async_scheduling);
    step->serial_share = profile->step.serial_share;
    if (*difference != NULL) {
        rescale(profile, step);
        return true;
    }
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(step, i, coefficient_of(&profile->step, i));
    }
    return true;
}
