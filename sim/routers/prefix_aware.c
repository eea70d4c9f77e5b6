/* SGLang's cache-aware router, with its command line's defaults. Among replicas that match equally
 * it takes the least loaded, and among those the one that has gone longest without a request. */
#include <math.h>

#include "sim/base/numbers.h"
#include "sim/router.h"

/* Room for the count of requests routed. It leaves more for the load than memory could hold. */
#define ROUTED_BITS 36

enum {
    CACHE_THRESHOLD,
    BALANCE_ABS_THRESHOLD,
    BALANCE_REL_THRESHOLD,
    INDEX_TOKENS
};

static const KvsimParameter parameters[] = {
    [CACHE_THRESHOLD] = {.name = "cache_threshold",
                         .fallback = 0.3,
                         .most = 1,
                         .help = "a match counts if it is over this share of the prompt"},
    [BALANCE_ABS_THRESHOLD] = {.name = "balance_abs_threshold",
                               .fallback = 64,
                               .most = 1e9,
                               .help = "load alone decides while loads differ by more than this"},
    [BALANCE_REL_THRESHOLD] = {.name = "balance_rel_threshold",
                               .fallback = 1.5,
                               .least = 1,
                               .most = 1e9,
                               .help = "and the highest is over this many times the lowest"},
    [INDEX_TOKENS] = {.name = "index_tokens",
                      .fallback = 1 << 24, /* 2^26 characters, at 4 a token */
                      .least = 1,
                      .most = 1e12,
                      .whole = true,
                      .help = "of sent prompts that the router remembers for each replica"},
    {0},
};

typedef struct {
    KvsimRouterHost *host;
    KvsimPromptIndex *sent;
    int64_t routed;
} PrefixAware;

static void *create(KvsimRouterHost *host)
{
    PrefixAware *router = host->allocate(host, 1, sizeof *router);
    router->host = host;
    router->sent = host->index_create(
        host, ceil_div((int64_t)host->parameters[INDEX_TOKENS], host->block_size));
    return router;
}

/* Orders members by load, and then by when they were last chosen, with no branch to mispredict. */
static int64_t weight_of(const double *load, const int64_t *last_chosen, int32_t member)
{
    return (int64_t)load[member] << ROUTED_BITS | last_chosen[member];
}

static int32_t lightest_with_match(const KvsimRouterHost *host, const double *load,
                                   const int32_t *matched, int32_t blocks)
{
    int32_t lightest = 0;
    int64_t min_weight = INT64_MAX;
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        if (matched[member] >= blocks) {
            const int64_t weight = weight_of(load, host->member_notes, member);
            lightest = weight < min_weight ? member : lightest;
            min_weight = MIN(min_weight, weight);
        }
    }
    return lightest;
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    PrefixAware *router = state;
    KvsimRouterHost *host = router->host;
    const double *load = host->gauge(host, KVSIM_GAUGE_IN_FLIGHT);
    const int32_t *matched = host->index_match_all(router->sent, request->prompt);
    double min_load = INFINITY;
    double max_load = 0;
    int32_t max_blocks = 0;
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        min_load = MIN(min_load, load[member]);
        max_load = MAX(max_load, load[member]);
        max_blocks = MAX(max_blocks, matched[member]);
    }
    const bool unbalanced = max_load - min_load > host->parameters[BALANCE_ABS_THRESHOLD] &&
                            max_load > min_load * host->parameters[BALANCE_REL_THRESHOLD];
    const double matched_share = (double)max_blocks * host->block_size / request->prompt_tokens;
    const bool follows_match = !unbalanced && matched_share > host->parameters[CACHE_THRESHOLD];
    const int32_t chosen = lightest_with_match(host, load, matched, follows_match ? max_blocks : 0);
    int64_t *last_chosen = host->member_notes;
    last_chosen[chosen] = ++router->routed;
    return chosen;
}

static int32_t expected_hit_tokens(void *state, const KvsimRouterRequest *request, int32_t member)
{
    const PrefixAware *router = state;
    return router->host->index_match(router->sent, request->prompt, member) *
           router->host->block_size;
}

static void notify(void *state, KvsimRouterEvent event, const KvsimRouterRequest *request,
                   int32_t member)
{
    const PrefixAware *router = state;
    if (event == KVSIM_ROUTER_SENT) {
        router->host->index_add(router->sent, request->prompt, member);
    }
}

const KvsimRouter router_prefix_aware = {
    .name = "prefix-aware",
    .summary = "SGLang's: the replica that was sent the longest prefix, unless load is uneven",
    .parameters = parameters,
    .member_bytes = sizeof(int64_t),
    .follows_prefixes = true,
    .create = create,
    .choose = choose,
    .expected_hit_tokens = expected_hit_tokens,
    .notify = notify,
};
