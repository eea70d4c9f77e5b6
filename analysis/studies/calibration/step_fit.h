/* Fits the step-time model to evidence by replaying it, with the datasheet estimate as the prior.
 */
#ifndef ANALYSIS_STUDIES_CALIBRATION_STEP_FIT_H
#define ANALYSIS_STUDIES_CALIBRATION_STEP_FIT_H

#include "analysis/common/tasks.h"
#include "analysis/studies/calibration/evidence.h"

typedef struct {

    double uncertainty; /* one standard deviation, relative */
    bool identifiable;  /* by the data, rather than by the prior */
    int confused_with;  /* the coefficient that the data cannot tell it from, or -1 */
} FittedCoefficient;

typedef struct {
    FittedCoefficient coefficients[COEFFICIENT_COUNT];
    Correction correction;
    /* On each request, outside the engine. If no figure is a client's TTFT, it is what the TTFTs
     * and latencies hold beyond the engine's times, as they do if a client measured them. */
    double overhead_s;
    double miss;    /* of the step times, on the loads that were fitted */
    ErrorBar error; /* on other loads too */
} StepFit;

bool step_fit(Arena *arena, const Evidence *evidence, int64_t threads, const Progress *progress,
              StepFit *fit, KvsimError *error);

#endif
