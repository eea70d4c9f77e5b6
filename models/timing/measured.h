/* The calibrations that ship with kvsim, for --profile measured. Each corrects the datasheet
 * estimate for one model, GPU, engine and weight format, from public measurements. */
#ifndef MODELS_TIMING_MEASURED_H
#define MODELS_TIMING_MEASURED_H

#include "models/timing/profile.h"

typedef struct {
    /* What it is for. The model and the GPU are recognized by their figures, as in a profile. */
    const char *model, *gpu, *engine, *quantization;
    int64_t parameters, kv_elements_per_token;
    double bandwidth_gb_s, fp16_tflops;
    const char *layouts; /* those measured, as measured_layout() gives them, each before a ';' */

    const char *source, *engine_version;
    int32_t points;
    ErrorBar error; /* on points that were held out of its fit */
    double factors[COEFFICIENT_COUNT], front_end_factor;
} MeasuredProfile;

/* Such as "TP 8, EP, FP8 KV". */
const char *measured_layout(Arena *arena, const Deployment *deployment);

/* NULL if none is for this deployment. */
const MeasuredProfile *measured_find(const ProfileSubject *subject);
/* The few that have most in common with it, as a list for a message. */
const char *measured_nearest(Arena *arena, const ProfileSubject *subject);
bool measured_has_layout(Arena *arena, const MeasuredProfile *profile,
                         const Deployment *deployment);

void measured_apply(const MeasuredProfile *profile, StepCosts *datasheet);

#endif
