#include "models/timing/measured.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

static const MeasuredProfile profiles[] = {
#include "models/timing/measured_profiles.inc"
};

/* What a profile may have in common with a deployment, the weightiest first. */
enum {
    SAME_MODEL = 8,
    SAME_GPU = 4,
    SAME_ENGINE = 2,
    SAME_WEIGHTS = 1,
    ALL_SAME = 15,
    NEAREST_LISTED = 4
};

const char *measured_layout(Arena *arena, const Deployment *deployment)
{
    const struct {
        const char *name;
        int32_t size;
    } splits[] = {{"DP", deployment->data_parallel_size},
                  {"PP", deployment->pipeline_parallel_size},
                  {"DCP", deployment->decode_context_parallel_size}};
    Text text = {.arena = arena};
    text_add(&text, "TP %d", deployment->tensor_parallel_size);
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        if (splits[i].size > 1) {
            text_add(&text, ", %s %d", splits[i].name, splits[i].size);
        }
    }
    text_add(&text, "%s%s", deployment->enable_expert_parallel ? ", EP" : "",
             deployment->kv_element_bytes < 2 ? ", FP8 KV" : "");
    return text_string(&text);
}

static int in_common(const MeasuredProfile *profile, const ProfileSubject *subject)
{
    const ProfileSubject made = {.parameters = profile->parameters,
                                 .kv_elements_per_token = profile->kv_elements_per_token,
                                 .bandwidth_gb_s = profile->bandwidth_gb_s,
                                 .fp16_tflops = profile->fp16_tflops};
    return SAME_MODEL * profile_same_model(&made, subject) +
           SAME_GPU * profile_same_gpu(&made, subject) +
           SAME_ENGINE * (strcmp(profile->engine, subject->engine) == 0) +
           SAME_WEIGHTS * (strcmp(profile->quantization, subject->quantization) == 0);
}

const MeasuredProfile *measured_find(const ProfileSubject *subject)
{
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        if (in_common(&profiles[i], subject) == ALL_SAME) {
            return &profiles[i];
        }
    }
    return NULL;
}

const char *measured_nearest(Arena *arena, const ProfileSubject *subject)
{
    Text text = {.arena = arena};
    int listed = 0;
    for (int common = ALL_SAME; common >= 0; common--) {
        for (size_t i = 0; i < COUNT_OF(profiles) && listed < NEAREST_LISTED; i++) {
            const MeasuredProfile *profile = &profiles[i];
            if (in_common(profile, subject) == common) {
                text_add(&text, "%s%s on %s with --engine %s --quantization %s",
                         listed++ > 0 ? "; " : "", profile->model, profile->gpu, profile->engine,
                         profile->quantization);
            }
        }
    }
    return text_string(&text);
}

bool measured_has_layout(Arena *arena, const MeasuredProfile *profile, const Deployment *deployment)
{
    return strstr(profile->layouts,
                  text_format(arena, "%s;", measured_layout(arena, deployment))) != NULL;
}

void measured_apply(const MeasuredProfile *profile, StepCosts *datasheet)
{
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        coefficient_set(datasheet, i, profile->factors[i] * coefficient_of(datasheet, i));
    }
    datasheet->front_end_s *= profile->front_end_factor;
}
