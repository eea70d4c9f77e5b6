/* For orders that sort by a count of tokens. */
#ifndef SIM_POLICIES_ORDER_BY_KEY_H
#define SIM_POLICIES_ORDER_BY_KEY_H

#include "sim/policy.h"

/* The lowest key goes first, but preempted requests go before all, and under priority scheduling
 * priority comes before both. */
static inline int64_t rank_by_key(const KvsimState *state, const KvsimJob *job, int32_t key)
{
    const int64_t priority = state->config->engine.priority_scheduling ? job->priority : 0;
    const int64_t span = 4 * (int64_t)KVSIM_MAX_TOKENS;
    return priority * span + (job->preemptions > 0 ? -span / 2 : key);
}

#endif
