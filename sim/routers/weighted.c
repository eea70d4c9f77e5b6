/* llm-d's endpoint picker: a weighted sum of three scores, each from 0 to 1. */
#include "sim/fleet/routing.h"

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

static int32_t hashed_blocks(const Routing *routing, int32_t blocks)
{
    return MIN(blocks, (int32_t)routing_value(routing, PREFIX_BLOCKS));
}

static Member *choose(Routing *routing, const Request *request)
{
    const MemberList *serving = routing->serving;
    int64_t shortest = INT64_MAX;
    int64_t longest = 0;
    for (size_t i = 0; i < serving->count; i++) {
        const int64_t waiting = routing_load(routing, serving->items[i]).waiting;
        shortest = MIN(shortest, waiting);
        longest = MAX(longest, waiting);
    }
    const int32_t known = hashed_blocks(routing, routing_shareable_blocks(routing, request));
    const int32_t hashed =
        hashed_blocks(routing, request->job.view.prompt_tokens / routing_block_size(routing));
    double *scores = routing_scores(routing);
    for (size_t i = 0; i < serving->count; i++) {
        const Member *member = serving->items[i];
        const int64_t excess = routing_load(routing, member).waiting - shortest;
        const double queue = 1 - share_of((double)excess, (double)(longest - shortest));
        const double kv = 1 - routing_kv_usage(routing, member);
        const double prefix = share_of(routing_recall(member, request, known), hashed);
        scores[i] = routing_value(routing, QUEUE_WEIGHT) * queue +
                    routing_value(routing, KV_WEIGHT) * kv +
                    routing_value(routing, PREFIX_WEIGHT) * prefix;
    }
    return routing_best(routing);
}

static void sent(Routing *routing, const Request *request, Member *member)
{
    routing_remember(routing, member, request,
                     hashed_blocks(routing, routing_shareable_blocks(routing, request)),
                     routing->world->config.engine.kv_blocks);
}

const Router router_weighted = {
    .name = "weighted",
    .summary = "llm-d's: the best sum of scores for queue, free blocks and prefix",
    .parameters = parameters,
    .reads_replicas = true,
    .follows_identity = true,
    .choose = choose,
    .sent = sent,
};
