/* SGLang's `lpm`: the longest cached prefix first, sorted again before each pass over the queue. As
 * there, a queue of more than 128 is served in order of arrival.
 *
 * SGLang's prompts share nothing within a batch. So under that engine, of the requests that have
 * an uncached prefix in common, all but the first go last, in the hope of finding it cached. */
#include "sim/base/numbers.h"
#include "sim/policies/order/by_key.h"

/* A hit of up to this counts as none, and a common prefix from this counts as one. */
#define COMMON_PREFIX_TOKENS 32

typedef struct {
    bool goes_last;
} Notes;

static int64_t rank(void *state, const KvsimJob *job)
{
    KvsimHost *host = state;
    const KvsimState replica = host->state(host);
    const bool sorted = replica.waiting <= KVSIM_QUEUE_WINDOW;
    const int32_t key = sorted ? -host->hit_tokens(host, job) : 0;
    if (replica.config->scheduler != KVSIM_SCHEDULER_SGLANG) {
        return rank_by_key(&replica, job, key);
    }
    const Notes *notes = host->notes(host, job);
    return sorted && notes->goes_last ? 1 : key; /* a retracted request has no precedence */
}

static void mark_repeated_prefixes(KvsimHost *host, int32_t block_size)
{
    const int32_t blocks = (int32_t)ceil_div(COMMON_PREFIX_TOKENS, block_size);
    uint64_t names[KVSIM_QUEUE_WINDOW];
    size_t count = 0;
    for (const KvsimJob *job = host->waiting_after(host, NULL); job != NULL;
         job = host->waiting_after(host, job)) {
        Notes *notes = host->notes(host, job);
        notes->goes_last = false;
        if (job->prompt.blocks < blocks || host->hit_tokens(host, job) > COMMON_PREFIX_TOKENS) {
            continue;
        }
        const uint64_t name = host->block_name(host, job->prompt, blocks - 1);
        for (size_t i = 0; i < count; i++) {
            notes->goes_last |= names[i] == name;
        }
        if (!notes->goes_last) {
            names[count++] = name;
        }
    }
}

static void before_pass(void *state)
{
    KvsimHost *host = state;
    const KvsimState replica = host->state(host);
    const KvsimEngine *engine = &replica.config->engine;
    if (replica.config->scheduler == KVSIM_SCHEDULER_SGLANG && engine->enable_prefix_caching &&
        replica.waiting <= KVSIM_QUEUE_WINDOW) {
        mark_repeated_prefixes(host, engine->block_size);
    }
    host->reorder(host);
}

const KvsimPart order_longest_prefix = {
    .name = "longest-prefix",
    .summary = "SGLang: the longest cached prefix first",
    .decision = KVSIM_ORDER,
    .job_bytes = sizeof(Notes),
    .order = &(const KvsimOrder){.rank = rank, .before_pass = before_pass},
};
