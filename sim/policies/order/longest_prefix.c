/* SGLang's `lpm`: the longest cached prefix first, sorted again before each pass over the queue. As
 * there, a queue of more than 128 is served in order of arrival. */
#include "sim/policies/order/by_key.h"

static int64_t rank(void *state, const KvsimJob *job)
{
    KvsimHost *host = state;
    const KvsimState replica = host->state(host);
    const bool sorted = replica.waiting <= KVSIM_QUEUE_WINDOW;
    return rank_by_key(&replica, job, sorted ? -host->hit_tokens(host, job) : 0);
}

static void before_pass(void *state)
{
    KvsimHost *host = state;
    host->reorder(host);
}

const KvsimPart order_longest_prefix = {
    .name = "longest-prefix",
    .summary = "SGLang: the longest cached prefix first",
    .decision = KVSIM_ORDER,
    .order = &(const KvsimOrder){.rank = rank, .before_pass = before_pass},
};
