/* A profile: step times calibrated for one model on one GPU, and what they were calibrated for. */
#ifndef MODELS_TIMING_PROFILE_H
#define MODELS_TIMING_PROFILE_H

#include "models/timing/costs.h"
#include "models/timing/error_bar.h"
#include "sim/base/json.h"

/* What step times depend on. A model and a GPU are told apart by their figures, since one model
 * has many names and paths. */
typedef struct {
    const char *model, *gpu;
    int64_t parameters, kv_elements_per_token;
    double bandwidth_gb_s, fp16_tflops;
    int32_t tensor_parallel_size, data_parallel_size, pipeline_parallel_size;
    int32_t decode_context_parallel_size;
    bool enable_expert_parallel;
    const char *engine, *dtype, *quantization, *kv_cache_dtype;
    bool async_scheduling;
} ProfileSubject;

typedef struct Profile {
    ProfileSubject subject;
    StepCosts fitted;
    StepCosts datasheet;           /* the estimate that it corrects */
    ErrorBar error;                /* a `ttft` of 0 is unknown */
    const struct Profile *prefill; /* the prefillers' own, if the fleet was disaggregated */
} Profile;

ProfileSubject profile_subject(const Deployment *deployment, bool async_scheduling);
bool profile_same_model(const ProfileSubject *a, const ProfileSubject *b);
bool profile_same_gpu(const ProfileSubject *a, const ProfileSubject *b);

void profile_to_json(Arena *arena, const Profile *profile, cJSON *object);
/* The profile points into the document. */
bool profile_from_json(Arena *arena, const cJSON *document, Profile *profile, KvsimError *error);

/* The profile's times for a deployment. For any but its own, each coefficient moves as the
 * datasheet estimate does, and `difference` says what it was made for; otherwise that is NULL.
 * Refuses when both model and GPU differ. */
bool profile_apply(Arena *arena, const Profile *profile, const Deployment *deployment,
                   StepSettings settings, StepCosts *costs, const char **difference,
                   KvsimError *error);

#endif
