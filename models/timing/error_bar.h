/* How far the datasheet estimate is from real servers, for each kind of deployment. */
#ifndef MODELS_TIMING_ERROR_BAR_H
#define MODELS_TIMING_ERROR_BAR_H

#include "models/timing/operators.h"

/* Steps that are faster by their error must still take time. */
#define MAX_STEP_ERROR 0.9
/* The share of deployments that an error bar holds for. */
#define ERROR_BAR_COVERAGE 0.8

/* Relative errors of the mean TPOT and of the mean client TTFT. */
typedef struct {
    double tpot, ttft;
} ErrorBar;

typedef enum {
    KIND_DENSE,
    KIND_EXPERTS,
    KIND_LATENT_OR_STATE, /* latent or sparse attention, or recurrent layers */
    KIND_SPREAD,          /* experts shared by data-parallel ranks, or disaggregated */
    KIND_COUNT
} DeploymentKind;

/* From cross-validation, which `make validate` repeats. Zero where too little was measured. */
extern const ErrorBar MEASURED_ERRORS[RUNTIME_COUNT][KIND_COUNT];

DeploymentKind deployment_kind(const Deployment *deployment, bool disaggregated);

/* The bar is wider where nothing like the deployment was measured. `unmeasured` then says what is
 * new about it, and is otherwise NULL. */
ErrorBar datasheet_error(const Deployment *deployment, const StepSettings *settings,
                         bool disaggregated, const char **unmeasured);

#endif
