/* Fits the step-time model to evidence by replaying it, with the datasheet estimate as the prior.
 */
#ifndef ANALYSIS_STUDIES_CALIBRATION_STEP_FIT_H
#define ANALYSIS_STUDIES_CALIBRATION_STEP_FIT_H

#include "analysis/common/tasks.h"
#include "analysis/studies/calibration/evidence.h"
#include "models/coefficients.h"

typedef struct {
    double factor;      /* on the datasheet's value */
    double uncertainty; /* one standard deviation, relative */
    bool identifiable;  /* by the data, rather than by the prior */
    int confused_with;  /* the coefficient that the data cannot tell it from, or -1 */
} FittedCoefficient;

typedef struct {
    FittedCoefficient coefficients[COEFFICIENT_COUNT];
    double serial_factor;
    double overhead_s; /* on each request, outside the engine: HTTP, tokenization */
    double error;      /* relative, of the step times under these loads */
} StepFit;

bool step_fit(Arena *arena, const Evidence *evidence, int64_t threads, const Progress *progress,
              StepFit *fit, KvsimError *error);

/* A datasheet estimate, corrected. */
KvsimStepModel step_fit_apply(const StepFit *fit, const KvsimStepModel *datasheet);

#endif
