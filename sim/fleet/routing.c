#include "sim/base/random.h"
#include "sim/fleet/fleet.h"

extern const KvsimPart eviction_lru;

/* ---- The fleet's side ---- */

static void first_token_came(World *world, Job *job)
{
    (void)world;
    Request *request = request_of(job);
    request->fleet->members.all.items[request->replica]->prefill_tokens -= request->prefill_tokens;
    request->prefill_tokens = 0;
}

bool routing_init(Fleet *fleet, KvsimError *error)
{
    Routing *routing = &fleet->routing;
    World *world = &fleet->world;
    if (!router_parse(world->arena, fleet->config, &routing->spec, error)) {
        return false;
    }
    routing->world = world;
    routing->all = &fleet->members.all;
    routing->serving = &fleet->members.serving;
    routing->random = random_stream(world->arena, world->config.seed, "router", 0);
    routing->lag_ns = routing->spec.router->reads_replicas ? fleet->config->router_lag_ns : 0;
    world->router_lags = routing->lag_ns > 0;
    if (routing->spec.router->tracks_prefill) {
        world->first_token = first_token_came;
    }
    return true;
}

/* Only an arrival reads a poll, and none comes before the next event. So of the polls up to that
 * event, only the last is taken. */
static void poll_fires(Event *event)
{
    Fleet *fleet = OWNER_OF(event, Fleet, routing.poll);
    Routing *routing = &fleet->routing;
    for (size_t i = 0; i < routing->serving->count; i++) {
        Member *member = routing->serving->items[i];
        member->polled_load =
            (Load){member->in_flight, member->replica->waiting, member->prompt_tokens,
                   member->prefill_tokens, member_kv_usage(member)};
    }
    routing->polled_ns = fleet_now(fleet);
    const int64_t useful_from_ns = periodic_horizon_ns(fleet) - routing->lag_ns + 1;
    fleet_schedule(fleet, event, periodic_turn_from(fleet, useful_from_ns, routing->lag_ns),
                   CONTROL_ROUTER_VIEW);
}

void routing_start(Fleet *fleet)
{
    Routing *routing = &fleet->routing;
    if (routing->lag_ns > 0) {
        routing->poll.fire = poll_fires;
        fleet_schedule(fleet, &routing->poll, periodic_turn_from(fleet, 0, routing->lag_ns),
                       CONTROL_ROUTER_VIEW);
    }
}

void routing_sent(Routing *routing, Request *request, Member *member)
{
    const Router *router = routing->spec.router;
    request->prefill_tokens = 0;
    if (router->tracks_prefill) {
        request->prefill_tokens =
            request->job.view.prompt_tokens -
            routing_gpu_blocks(routing, member, request) * routing_block_size(routing);
    }
    if (router->sent != NULL) {
        router->sent(routing, request, member);
    }
}

void routing_forget(Member *member)
{
    member->polled_load = (Load){0};
    if (member->sent_prompts != NULL) {
        pool_clear(member->sent_prompts);
    }
}

/* ---- What a router sees ---- */

int32_t routing_shareable_blocks(const Routing *routing, const Request *request)
{
    const int32_t full_blocks = request->job.view.prompt_tokens / routing_block_size(routing);
    const int32_t named_blocks = path_shared_blocks(request->job.path);
    return MIN(full_blocks, named_blocks);
}

double routing_kv_usage(const Routing *routing, const Member *member)
{
    return routing->lag_ns > 0 ? member->polled_load.kv_usage : member_kv_usage(member);
}

/* The start of a match that was already stored at the last poll. */
static int32_t reported_blocks(const Routing *routing, Pool *pool, Path *path, int32_t matched)
{
    if (routing->lag_ns == 0) {
        return matched;
    }
    Walk walk = tree_walk_from(&pool->copies.tree.root, path);
    int32_t blocks = 0;
    while (blocks < matched) {
        int32_t end = 0;
        walk.node = tree_next(&pool->copies.tree, &walk, matched, &end);
        if (walk.node->copies->run.stored_ns >= routing->polled_ns) {
            break;
        }
        blocks = end;
    }
    return blocks;
}

int32_t routing_gpu_blocks(Routing *routing, const Member *member, const Request *request)
{
    const int32_t limit = routing_shareable_blocks(routing, request);
    if (limit == 0) {
        return 0;
    }
    Path *path = request->job.path;
    return reported_blocks(routing, &member->replica->policy.pool, path,
                           replica_cached_blocks(member->replica, path, limit));
}

int32_t routing_tier_blocks(Routing *routing, const Member *member, int32_t level,
                            const Request *request)
{
    Tier *tier = member->replica->tiers[level];
    Path *path = request->job.path;
    const int32_t limit = routing_shareable_blocks(routing, request);
    return reported_blocks(routing, &tier->policy.pool, path,
                           tier_cached_blocks(tier, path, limit));
}

int32_t routing_recall(const Member *member, const Request *request, int32_t blocks)
{
    return member->sent_prompts != NULL
               ? pool_match(member->sent_prompts, request->job.path, blocks, KVSIM_NEVER).blocks
               : 0;
}

void routing_remember(Routing *routing, Member *member, const Request *request, int32_t blocks,
                      int64_t capacity_blocks)
{
    World *world = routing->world;
    if (blocks == 0) {
        return;
    }
    if (member->sent_prompts == NULL) {
        member->sent_prompts = ARENA_NEW(world->arena, Pool);
        pool_init(member->sent_prompts, world->arena, capacity_blocks, eviction_lru.eviction,
                  &world->events.now_ns);
    }
    pool_visit(member->sent_prompts, request->job.path, blocks, 0, NULL);
}

/* ---- Choosing ---- */

Member *routing_numbered(const Routing *routing, size_t number)
{
    Member *member = number < routing->all->count ? routing->all->items[number] : NULL;
    return member != NULL && member->state == MEMBER_SERVING ? member : NULL;
}

Member *routing_next_in_turn(Routing *routing)
{
    routing->turn = (size_t)routing->turn < routing->serving->count ? routing->turn : 0;
    return routing->serving->items[routing->turn++];
}

double *routing_scores(Routing *routing)
{
    VECTOR_RESERVE(routing->world->arena, &routing->scores, routing->serving->count);
    return routing->scores.items;
}

Member *routing_best(Routing *routing)
{
    const double *scores = routing->scores.items;
    size_t best = 0;
    size_t ties = 1;
    for (size_t i = 1; i < routing->serving->count; i++) {
        ties = scores[i] > scores[best] ? 1 : ties + (scores[i] == scores[best]);
        best = scores[i] > scores[best] ? i : best;
    }
    const double highest = scores[best];
    for (size_t skip = ties > 1 ? gsl_rng_uniform_int(routing->random, ties) : 0; skip > 0;) {
        skip -= scores[++best] == highest;
    }
    return routing->serving->items[best];
}
