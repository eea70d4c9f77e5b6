/* An example router. It sends a request where its first token should come soonest: to the replica
 * with the fewest tokens to prefill, counting the request's own, less those that it has cached.
 *
 *     cc -O2 -shared -fPIC -I sim examples/plugins/short_queue.c -o short_queue.so
 *     kvsim run ... --plugin short_queue.so --router short-queue:running_tokens=50 */
#include "router.h"

enum {
    RUNNING_TOKENS
};

static const KvsimParameter PARAMETERS[] = {
    [RUNNING_TOKENS] = {.name = "running_tokens",
                        .fallback = 100,
                        .most = 1e6,
                        .help = "tokens of prefill that a request in flight counts as"},
    {0},
};

/* With no create(), the state is the host. */
static int32_t expected_hit_tokens(void *state, const KvsimRouterRequest *request, int32_t member)
{
    KvsimRouterHost *host = state;
    return host->cached_blocks(host, request, member, KVSIM_LEVEL_GPU) * host->block_size;
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    KvsimRouterHost *host = state;
    const double *prefill_tokens = host->gauge(host, KVSIM_GAUGE_PREFILL_TOKENS);
    const double *in_flight = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT);
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        host->scores[member] = expected_hit_tokens(state, request, member) -
                               prefill_tokens[member] -
                               host->parameters[RUNNING_TOKENS] * in_flight[member];
    }
    return host->highest_score(host);
}

static const KvsimRouter SHORT_QUEUE = {
    .name = "short-queue",
    .summary = "the replica with the fewest tokens to prefill",
    .parameters = PARAMETERS,
    .follows_prefixes = true,
    .choose = choose,
    .expected_hit_tokens = expected_hit_tokens,
};

KVSIM_ROUTER_PLUGIN(&SHORT_QUEUE);
