/* The step-time model, in integer picoseconds.
 *
 * For a given batch, the time is piecewise linear in `context_tokens` and never falls as that
 * grows. The engine relies on this to take many steps at once with no change in the result. */
#ifndef SIM_TIMING_STEP_TIME_H
#define SIM_TIMING_STEP_TIME_H

#include "sim/base/error.h"

/* No step is longer than this, about 13 days, or shorter than a nanosecond. */
#define LONGEST_STEP_PS (INT64_C(1) << 60)

typedef struct {
    int64_t sequences;       /* requests in the batch */
    int64_t tokens;          /* computed in this step, prefill and decode */
    int64_t prefill_tokens;  /* those of them in prefill chunks */
    int64_t attention_pairs; /* over prefill chunks: each token times the tokens up to itself */
    int64_t context_tokens;  /* over decoding requests: their lengths, the new token included */
    /* For a rank in lockstep, else 0: the tokens of all ranks, and of those with most and fewest.
     */
    int64_t all_rank_tokens, largest_rank_tokens, smallest_rank_tokens;
} StepShape;

/* The time of a step, and the straight line that it is on. */
typedef struct {
    int64_t time_ps;
    int64_t ps_per_context_token;
    int64_t last_context_tokens; /* the line holds up to this context */
} StepTime;

bool step_model_check(const KvsimStepModel *model, KvsimError *error);
bool step_operators_check(const KvsimStepOperators *operators, KvsimError *error);

/* `operators` may be NULL. */
StepTime step_time_by_operator(const KvsimStepModel *model, const KvsimStepOperators *operators,
                               const StepShape *shape);

static inline StepTime step_time(const KvsimStepModel *model, const StepShape *shape)
{
    return step_time_by_operator(model, NULL, shape);
}

#endif
