/* First come, first served. A preempted request goes to the very front. */
#include "sim/policy.h"

typedef struct {
    int64_t front_rank;
} Fcfs;

static void *create(KvsimHost *host)
{
    return host->allocate(host, 1, sizeof(Fcfs));
}

static int64_t rank(void *state, const KvsimJob *job)
{
    Fcfs *fcfs = state;
    return job->preemptions > 0 ? --fcfs->front_rank : 0;
}

const KvsimPart order_fcfs = {
    .name = "fcfs",
    .summary = "in order of arrival, preempted requests first",
    .decision = KVSIM_ORDER,
    .create = create,
    .order = &(const KvsimOrder){.rank = rank},
};
