/* The one answer to how long a batch takes on a group's replicas. */
#ifndef SIM_TIMING_STEP_MODEL_H
#define SIM_TIMING_STEP_MODEL_H

#include "sim/timing/step_time.h"

enum {
    KNOWN_DECODE_BATCHES = 256
};

typedef struct {
    const KvsimConfig *config;
    /* By batch size, once needed: the time of a decode step with no context. */
    StepTime decode_times[KNOWN_DECODE_BATCHES];
} StepModel;

/* The configuration must outlast the model. */
void step_model_init(StepModel *model, const KvsimConfig *config);
/* The batch's time through all pipeline stages. */
StepTime step_model_time(StepModel *model, const StepShape *shape);

#endif
