/* A profile: step times calibrated for one model on one GPU, and what they were calibrated for. */
#ifndef MODELS_PROFILE_H
#define MODELS_PROFILE_H

#include "models/deployment.h"
#include "sim/base/json.h"

/* Steps that are faster by their error must still take time. */
#define LARGEST_STEP_ERROR 0.9

/* What step times depend on. A model and a GPU are told apart by their figures, since one model
 * has many names and paths. */
typedef struct {
    const char *model, *gpu;
    int64_t parameters, kv_elements_per_token;
    double bandwidth_gb_s, fp16_tflops;
    int32_t tensor_parallel_size;
    const char *dtype, *quantization, *kv_cache_dtype;
    bool async_scheduling;
} ProfileSubject;

typedef struct {
    ProfileSubject subject;
    KvsimStepModel step;
    KvsimStepModel datasheet; /* the estimate that it corrects */
    double error;             /* relative, of its step times */
} Profile;

ProfileSubject profile_subject(const Deployment *deployment, bool async_scheduling);

void profile_to_json(Arena *arena, const Profile *profile, cJSON *object);
/* The profile points into the document. */
bool profile_from_json(const cJSON *document, Profile *profile, KvsimError *error);

/* The profile's step times for a deployment. For any but its own, each coefficient moves as the
 * datasheet estimate does, and `difference` says what it was made for; otherwise that is NULL.
 * Refuses when both model and GPU differ. */
bool profile_apply(Arena *arena, const Profile *profile, const Deployment *deployment,
                   KvsimStepModel *step, const char **difference, KvsimError *error);

#endif
