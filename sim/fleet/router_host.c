/* What a router may ask: the functions of KvsimRouterHost. */
#include "sim/fleet/fleet.h"
#include "sim/routers/prompt_index.h"

static Routing *routing_of(KvsimRouterHost *host)
{
    return OWNER_OF(host, Routing, host);
}

static World *world_of(KvsimRouterHost *host)
{
    return &routing_of(host)->fleet->world;
}

static void *allocate(KvsimRouterHost *host, size_t count, size_t item_bytes)
{
    return arena_alloc(world_of(host)->arena, count, item_bytes);
}

static void release(KvsimRouterHost *host, void *memory)
{
    (void)host;
    arena_free(memory);
}

static double random_share(KvsimRouterHost *host)
{
    return gsl_rng_uniform_pos(routing_of(host)->random);
}

static int32_t random_below(KvsimRouterHost *host, int32_t limit)
{
    return (int32_t)gsl_rng_uniform_int(routing_of(host)->random, (unsigned long)MAX(limit, 1));
}

static int64_t now_ns(KvsimRouterHost *host)
{
    return world_of(host)->events.now_ns;
}

static void fail(KvsimRouterHost *host, const KvsimError *error)
{
    World *world = world_of(host);
    if (!world->failed) {
        world->failed = true;
        error_set(world->error, KVSIM_BAD_INPUT, "%.1000s", error->message);
    }
}

/* ---- Choosing ---- */

static bool serves(KvsimRouterHost *host, int32_t member)
{
    return member >= 0 && member < host->member_count && routing_of(host)->members[member] != NULL;
}

static int32_t next_in_turn(KvsimRouterHost *host)
{
    Routing *routing = routing_of(host);
    routing->turn = routing->turn < host->serving_count ? routing->turn : 0;
    return host->serving[routing->turn++];
}

static int32_t highest_score(KvsimRouterHost *host)
{
    const int32_t *best = host->serving;
    const int32_t *end = host->serving + host->serving_count;
    const double *scores = host->scores;
    double highest = scores[*best];
    int32_t ties = 1;
    for (const int32_t *member = best + 1; member < end; member++) {
        if (scores[*member] >= highest) {
            const bool is_higher = scores[*member] > highest;
            best = is_higher ? member : best;
            ties = is_higher ? 1 : ties + 1;
            highest = scores[*member];
        }
    }
    for (int32_t skip = ties > 1 ? random_below(host, ties) : 0; skip > 0;) {
        skip -= scores[*++best] == highest;
    }
    return *best;
}

/* ---- The replicas ---- */

static bool may_look(KvsimRouterHost *host)
{
    const KvsimRouter *router = routing_of(host)->router;
    if (router->ignores_replicas) {
        KvsimError error;
        error_set(&error, KVSIM_BAD_INPUT,
                  "the %s router asks about the replicas, so it must not set ignores_replicas",
                  router->name);
        fail(host, &error);
    }
    return !router->ignores_replicas;
}

/* Steps that a replica has not yet counted only take blocks, unless some KV group frees them. */
static bool usage_only_grows(const Routing *routing)
{
    return routing->host.serving_count > 0 &&
           routing->replicas[routing->serving[0]]->group->layout.side_count == 0;
}

static double published_waiting(const Replica *replica)
{
    const Published *published = &replica->published;
    return (double)(published->is_stale ? published->stale_backlog
                                        : MIN(published->backlog, replica->waiting));
}

static double published_kv_usage(const Member *member)
{
    const Published *published = &member->replica->published;
    const int64_t blocks = member->replica->kv.pool.total_blocks;
    return published->is_stale ? (double)(blocks - published->stale_free_blocks) / (double)blocks
                               : member_kv_usage(member);
}

const double *routing_read_gauge(Routing *routing, KvsimRouterGauge gauge)
{
    double *restrict values = routing->live[gauge];
    Replica *const *replicas = routing->replicas;
    const int32_t *end = routing->serving + routing->host.serving_count;
    if (gauge == KVSIM_GAUGE_WAITING) {
        for (const int32_t *member = routing->serving; member < end; member++) {
            values[*member] = (double)replicas[*member]->waiting;
        }
    } else if (gauge == KVSIM_GAUGE_PUBLISHED_WAITING) {
        for (const int32_t *member = routing->serving; member < end; member++) {
            values[*member] = published_waiting(replicas[*member]);
        }
    } else if (gauge == KVSIM_GAUGE_PUBLISHED_KV_USAGE) {
        for (const int32_t *member = routing->serving; member < end; member++) {
            values[*member] = published_kv_usage(routing->members[*member]);
        }
    } else if (gauge == KVSIM_GAUGE_MIN_KV_USAGE && usage_only_grows(routing)) {
        for (const int32_t *member = routing->serving; member < end; member++) {
            values[*member] = pool_usage(&replicas[*member]->kv.pool);
        }
    } else if (gauge == KVSIM_GAUGE_KV_USAGE || gauge == KVSIM_GAUGE_MIN_KV_USAGE) {
        for (const int32_t *member = routing->serving; member < end; member++) {
            values[*member] = member_kv_usage(routing->members[*member]);
        }
    }
    return values;
}

static const double *read_gauge(KvsimRouterHost *host, KvsimRouterGauge gauge)
{
    Routing *routing = routing_of(host);
    return !may_look(host) || routing->lag_ns > 0 ? routing->polled[gauge]
                                                  : routing_read_gauge(routing, gauge);
}

static double kv_usage(KvsimRouterHost *host, int32_t member)
{
    const Routing *routing = routing_of(host);
    if (!may_look(host) || !serves(host, member)) {
        return 0;
    }
    return routing->lag_ns > 0 ? routing->polled[KVSIM_GAUGE_KV_USAGE][member]
                               : member_kv_usage(routing->members[member]);
}

static int32_t cached_blocks(KvsimRouterHost *host, const KvsimRouterRequest *request,
                             int32_t member, int32_t level)
{
    if (!may_look(host) || !serves(host, member) || level < 0 || level > host->tier_count) {
        return 0;
    }
    return routing_cached_blocks(routing_of(host), request->prompt, member, level);
}

static const int32_t *max_cached_blocks(KvsimRouterHost *host, const KvsimRouterRequest *request)
{
    if (may_look(host) && host->serving_count > 0) {
        routing_bound_cached_blocks(routing_of(host), request->prompt);
    }
    return routing_of(host)->max_cached_blocks;
}

static const int32_t *min_cached_blocks(KvsimRouterHost *host)
{
    return routing_of(host)->min_cached_blocks;
}

/* ---- Prompts ---- */

static KvsimPromptIndex *index_create(KvsimRouterHost *host, int64_t capacity_blocks)
{
    Arena *arena = world_of(host)->arena;
    KvsimPromptIndex *index = prompt_index_create(arena, host, MAX(capacity_blocks, 0));
    VECTOR_PUSH(arena, &routing_of(host)->indexes, index);
    return index;
}

static uint64_t block_name(KvsimRouterHost *host, KvsimPrefix prefix, int32_t block)
{
    (void)host;
    return path_block_name(prefix.path, block);
}

void router_host_init(KvsimRouterHost *host)
{
    host->allocate = allocate;
    host->release = release;
    host->random = random_share;
    host->random_below = random_below;
    host->now_ns = now_ns;
    host->fail = fail;
    host->serves = serves;
    host->next_in_turn = next_in_turn;
    host->highest_score = highest_score;
    host->gauge = read_gauge;
    host->kv_usage = kv_usage;
    host->min_cached_blocks = min_cached_blocks;
    host->cached_blocks = cached_blocks;
    host->max_cached_blocks = max_cached_blocks;
    host->index_create = index_create;
    host->index_add = prompt_index_add;
    host->index_match = prompt_index_match;
    host->index_match_all = prompt_index_match_all;
    host->block_name = block_name;
}
