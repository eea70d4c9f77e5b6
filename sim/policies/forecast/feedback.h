/* Sets how careful the projection is, from what its care has cost and saved.
 *
 * The two costs are the share of the pool that sat idle while a request that fitted was held back,
 * and the share of requests that were preempted. `rule` moves the caution against whichever is the
 * greater; `learned` picks it with a bandit over queue patterns. */
#ifndef SIM_POLICIES_FORECAST_FEEDBACK_H
#define SIM_POLICIES_FORECAST_FEEDBACK_H

#include "sim/policy.h"

typedef struct Feedback Feedback;

extern const KvsimPart common_feedback;

/* For projection_growth_blocks(). */
double feedback_caution(const Feedback *feedback);

/* From now on, this many free blocks are being kept from the head of the queue; 0 ends that. */
void feedback_withholding(Feedback *feedback, int64_t blocks);

#endif
