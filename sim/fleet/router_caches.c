/* What a router may learn of its members' caches. For a large group, an index at each level tells
 * who holds a prefix, so that no request has to walk every member's tree. */
#include "sim/fleet/fleet.h"
#include "sim/routers/prompt_index.h"

static Pool *pool_at(Replica *replica, int32_t level)
{
    return level == KVSIM_LEVEL_GPU ? &replica->kv.pool : &replica->tiers[level - 1]->kv.pool;
}

static bool is_shared(const Replica *replica, int32_t level)
{
    return level != KVSIM_LEVEL_GPU && replica->group->levels[level - 1].config->fleet_wide;
}

int32_t routing_cached_blocks(const Routing *routing, KvsimPrefix prompt, int32_t member,
                              int32_t level)
{
    Replica *replica = routing->replicas[member];
    Path *path = (Path *)prompt.path;
    const int32_t limit = prefix_shareable_blocks(prompt);
    int32_t blocks = 0;
    if (level != KVSIM_LEVEL_GPU) {
        blocks = tier_cached_blocks(replica->tiers[level - 1], path, limit);
    } else if (limit > 0) {
        blocks = replica_cached_blocks(replica, path, limit);
    }
    return routing->caches_lag
               ? pool_stored_before(pool_at(replica, level), path, blocks, routing->polled_ns)
               : blocks;
}

void routing_index_member(Routing *routing, int32_t member, bool serves)
{
    Replica *replica = routing->replicas[member];
    for (int32_t level = 0; routing->is_indexed && level <= routing->host.tier_count; level++) {
        if (!is_shared(replica, level)) {
            copies_report_to(&pool_at(replica, level)->copies,
                             serves ? &routing->holders[level] : NULL, member);
        }
    }
}

static void start_index(Routing *routing)
{
    routing->is_indexed = true;
    for (size_t level = 0; level < COUNT_OF(routing->holders); level++) {
        routing->holders[level].arena = routing->fleet->world.arena;
    }
    for (int32_t i = 0; i < routing->host.serving_count; i++) {
        routing_index_member(routing, routing->serving[i], true);
    }
}

/* The index lags only by the evictions that a pool owes, and one with nothing in flight owes none.
 * But a prefiller holds blocks for longer than that, and a hybrid's hit needs more than its tree.
 */
static void find_assured_blocks(Routing *routing, const Replica *any)
{
    if (routing->caches_lag || routing->host.role == KVSIM_ROLE_PREFILL ||
        any->group->layout.side_count > 0) {
        return;
    }
    const double *in_flight = routing->live[KVSIM_GAUGE_IN_FLIGHT];
    const int32_t *restrict held = routing->max_cached_blocks;
    int32_t *restrict assured = routing->min_cached_blocks;
    for (int32_t member = 0, count = routing->host.member_count; member < count; member++) {
        const int32_t blocks = held[member]; /* read either way, so that the loop has no branch */
        assured[member] = in_flight[member] > 0 ? 0 : blocks;
    }
}

static void raise_all(const Routing *routing, int32_t blocks)
{
    int32_t *restrict bounds = routing->max_cached_blocks;
    for (int32_t member = 0, count = routing->host.member_count; member < count; member++) {
        bounds[member] = MAX(bounds[member], blocks);
    }
}

void routing_bound_cached_blocks(Routing *routing, KvsimPrefix prompt)
{
    const KvsimRouterHost *host = &routing->host;
    const int32_t blocks = prefix_shareable_blocks(prompt);
    memset(routing->max_cached_blocks, 0, (size_t)host->member_count * sizeof(int32_t));
    Replica *any = routing->replicas[routing->serving[0]];
    if (!routing->is_indexed && host->serving_count > HOLDERS_WORTH_ABOVE &&
        any->group->layout.has_primary) {
        start_index(routing);
    }
    if (!routing->is_indexed) {
        raise_all(routing, blocks);
        return;
    }
    holders_match(&routing->holders[KVSIM_LEVEL_GPU], prompt.path, blocks,
                  routing->max_cached_blocks);
    find_assured_blocks(routing, any);
    for (int32_t level = 1; level <= host->tier_count; level++) {
        if (is_shared(any, level)) {
            raise_all(routing, routing_cached_blocks(routing, prompt, routing->serving[0], level));
        } else {
            holders_match(&routing->holders[level], prompt.path, blocks,
                          routing->max_cached_blocks);
        }
    }
}

void routing_prefetch(const Routing *routing, const Request *request, int32_t member)
{
    const Request *next = routing->fleet->intake.newest;
    const Path *next_path = (next != NULL ? next : request)->job.path;
    tree_prefetch(&routing->replicas[member]->kv.pool.copies.tree, request->job.path);
    holders_prefetch(&routing->holders[KVSIM_LEVEL_GPU], next_path);
    for (size_t i = 0; i < routing->indexes.count; i++) {
        prompt_index_prefetch(routing->indexes.items[i], request->job.path, member);
        prompt_index_prefetch_all(routing->indexes.items[i], next_path);
    }
}
