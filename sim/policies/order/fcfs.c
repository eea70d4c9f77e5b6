/* First come, first served. A preempted request goes to the very front, or under SGLang to the
 * back. */
#include "sim/policy.h"

typedef struct {
    int64_t front_rank;
    bool victims_go_first;
} Fcfs;

static void *create(KvsimHost *host)
{
    Fcfs *fcfs = host->allocate(host, 1, sizeof(Fcfs));
    const KvsimConfig *config = host->state(host).config;
    fcfs->victims_go_first = config == NULL || config->scheduler != KVSIM_SCHEDULER_SGLANG;
    return fcfs;
}

static int64_t rank(void *state, const KvsimJob *job)
{
    Fcfs *fcfs = state;
    return job->preemptions > 0 && fcfs->victims_go_first ? --fcfs->front_rank : 0;
}

const KvsimPart order_fcfs = {
    .name = "fcfs",
    .summary = "in order of arrival, preempted requests first",
    .decision = KVSIM_ORDER,
    .create = create,
    .order = &(const KvsimOrder){.rank = rank},
};
