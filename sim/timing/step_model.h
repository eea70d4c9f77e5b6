/* The one answer to what a batch or a prefill costs on a group's replicas. Nothing else in the
 * simulator or the studies reads the step-time coefficients. */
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

/* Of the configuration's step times and front end. */
bool timing_check(const KvsimConfig *config, KvsimError *error);

/* The configuration must outlast the model. */
void step_model_init(StepModel *model, const KvsimConfig *config);
/* The batch's time through all pipeline stages. */
StepTime step_model_time(StepModel *model, const StepShape *shape);

/* How long a prompt's tokens from `first_token` up to `end_token` take on an idle replica. */
double prefill_alone_ns(const KvsimConfig *config, int64_t first_token, int64_t end_token);
/* The GPU time that a prompt's first tokens take from a busy replica, whose steps are full. */
double prefill_cost_s(const KvsimConfig *config, double tokens);
/* The part of any step's time that a larger batch would spread over more tokens. */
double step_fixed_cost_s(const KvsimConfig *config);
/* Of a step that spends the whole token budget, the share that is matrix products. */
double full_step_compute_share(const KvsimConfig *config);

/* A request's time outside the engine before its client sees the first token. */
int64_t front_end_ns(const KvsimConfig *config, int32_t prompt_tokens);

#endif
