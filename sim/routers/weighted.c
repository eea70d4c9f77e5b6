/* llm-d's endpoint picker: a weighted sum of three scores, each from 0 to 1. */
#include <math.h>

#include "sim/base/numbers.h"
#include "sim/router.h"

enum {
    QUEUE_WEIGHT,
    KV_WEIGHT,
    PREFIX_WEIGHT,
    PREFIX_BLOCKS
};

static const KvsimParameter parameters[] = {
    [QUEUE_WEIGHT] = {.name = "queue_weight",
                      .fallback = 2,
                      .most = 1e6,
                      .help = "for having the shortest queue"},
    [KV_WEIGHT] = {.name = "kv_weight", .fallback = 2, .most = 1e6, .help = "for free blocks"},
    [PREFIX_WEIGHT] = {.name = "prefix_weight",
                       .fallback = 3,
                       .most = 1e6,
                       .help = "for having been sent the prompt's start"},
    [PREFIX_BLOCKS] = {.name = "prefix_blocks",
                       .fallback = 256,
                       .least = 1,
                       .most = KVSIM_MAX_TOKENS,
                       .whole = true,
                       .help = "of each prompt that the router looks at"},
    {0},
};

typedef struct {
    KvsimRouterHost *host;
    KvsimPromptIndex *sent;
} Weighted;

static void *create(KvsimRouterHost *host)
{
    Weighted *router = host->allocate(host, 1, sizeof *router);
    *router = (Weighted){host, host->index_create(host, host->kv_blocks)};
    return router;
}

static KvsimPrefix hashed_prefix(const KvsimRouterHost *host, const KvsimRouterRequest *request)
{
    return (KvsimPrefix){request->prompt.path,
                         MIN(request->prompt.blocks, (int32_t)host->parameters[PREFIX_BLOCKS])};
}

static int32_t choose(void *state, const KvsimRouterRequest *request)
{
    const Weighted *router = state;
    KvsimRouterHost *host = router->host;
    const double *waiting = host->gauge(host, KVSIM_GAUGE_WAITING);
    double shortest = INFINITY;
    double longest = 0;
    for (int32_t i = 0; i < host->serving_count; i++) {
        shortest = MIN(shortest, waiting[host->serving[i]]);
        longest = MAX(longest, waiting[host->serving[i]]);
    }
    const double *kv_usage = host->gauge(host, KVSIM_GAUGE_KV_USAGE);
    const KvsimPrefix hashed = hashed_prefix(host, request);
    const int32_t *matched = host->index_match_all(router->sent, hashed);
    for (int32_t i = 0; i < host->serving_count; i++) {
        const int32_t member = host->serving[i];
        const double queue = 1 - share_of(waiting[member] - shortest, longest - shortest);
        host->scores[member] =
            host->parameters[QUEUE_WEIGHT] * queue +
            host->parameters[KV_WEIGHT] * (1 - kv_usage[member]) +
            host->parameters[PREFIX_WEIGHT] * share_of(matched[member], hashed.blocks);
    }
    return host->highest_score(host);
}

static int32_t expected_hit_tokens(void *state, const KvsimRouterRequest *request, int32_t member)
{
    const Weighted *router = state;
    KvsimRouterHost *host = router->host;
    return host->index_match(router->sent, hashed_prefix(host, request), member) * host->block_size;
}

static void notify(void *state, KvsimRouterEvent event, const KvsimRouterRequest *request,
                   int32_t member)
{
    const Weighted *router = state;
    if (event == KVSIM_ROUTER_SENT) {
        router->host->index_add(router->sent, hashed_prefix(router->host, request), member);
    }
}

const KvsimRouter router_weighted = {
    .name = "weighted",
    .summary = "llm-d's: the best sum of scores for queue, free blocks and prefix",
    .parameters = parameters,
    .follows_prefixes = true,
    .create = create,
    .choose = choose,
    .expected_hit_tokens = expected_hit_tokens,
    .notify = notify,
};
