/* The shortest prompt first. A long one waits for as long as shorter ones keep coming. */
#include "sim/policies/order/by_key.h"

static int64_t rank(void *state, const KvsimJob *job)
{
    KvsimHost *host = state;
    const KvsimState replica = host->state(host);
    return rank_by_key(&replica, job, job->prompt_tokens);
}

const KvsimPart order_shortest = {
    .name = "shortest",
    .summary = "the shortest prompt first",
    .decision = KVSIM_ORDER,
    .order = &(const KvsimOrder){.rank = rank},
};
