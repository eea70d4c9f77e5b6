/* vLLM's priority queue. A preempted request takes its sorted place. */
#include "sim/policy.h"

static int64_t rank(void *state, const KvsimJob *job)
{
    (void)state;
    return job->priority;
}

const KvsimPart order_priority = {
    .name = "priority",
    .summary = "the most urgent first, then in order of arrival",
    .decision = KVSIM_ORDER,
    .order = &(const KvsimOrder){.rank = rank},
};
