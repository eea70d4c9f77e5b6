/* SGLang's cache-aware router, with its command line's defaults. Among replicas that match equally
 * it takes the least loaded, and among those the one that has gone longest without a request. */
#include "sim/fleet/routing.h"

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

static bool is_lighter(const Routing *routing, const Member *member, const Member *other)
{
    const int64_t load = routing_load(routing, member).in_flight;
    const int64_t other_load = routing_load(routing, other).in_flight;
    return load != other_load ? load < other_load : member->last_chosen < other->last_chosen;
}

static Member *choose(Routing *routing, const Request *request)
{
    const int32_t blocks = routing_shareable_blocks(routing, request);
    Member *lightest = routing->serving->items[0];
    Member *holder = lightest;
    int32_t longest = 0;
    double most = 0;
    for (size_t i = 0; i < routing->serving->count; i++) {
        Member *member = routing->serving->items[i];
        const int32_t matched = routing_recall(member, request, blocks);
        if (matched > longest || (matched == longest && is_lighter(routing, member, holder))) {
            holder = member;
            longest = matched;
        }
        lightest = is_lighter(routing, member, lightest) ? member : lightest;
        const double load = (double)routing_load(routing, member).in_flight;
        most = MAX(most, load);
    }
    const double least = (double)routing_load(routing, lightest).in_flight;
    const bool unbalanced = most - least > routing_value(routing, BALANCE_ABS_THRESHOLD) &&
                            most > least * routing_value(routing, BALANCE_REL_THRESHOLD);
    const double matched_share =
        (double)longest * routing_block_size(routing) / request->job.view.prompt_tokens;
    return !unbalanced && matched_share > routing_value(routing, CACHE_THRESHOLD) ? holder
                                                                                  : lightest;
}

static void sent(Routing *routing, const Request *request, Member *member)
{
    const int64_t tokens = (int64_t)routing_value(routing, INDEX_TOKENS);
    routing_remember(routing, member, request, routing_shareable_blocks(routing, request),
                     ceil_div(tokens, routing_block_size(routing)));
}

const Router router_prefix_aware = {
    .name = "prefix-aware",
    .summary = "SGLang's: the replica that was sent the longest prefix, unless load is uneven",
    .parameters = parameters,
    .reads_replicas = true,
    .follows_identity = true,
    .choose = choose,
    .sent = sent,
};
