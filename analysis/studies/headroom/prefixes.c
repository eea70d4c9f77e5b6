#include "analysis/studies/headroom/prefixes.h"

#include <math.h>

#include "analysis/common/prompt_cache.h"
#include "analysis/studies/headroom/budget.h"

static const double USUAL_SHARE_OF_HITS = 0.9;

/* The requests that one pool was sent. */
typedef struct {
    const Traffic *traffic;
    KvsimSource all;
    const RequestRoutes *routes;
    int32_t pool;
} PoolTraffic;

static KvsimNext pool_traffic_next(void *context, KvsimRequest *request, KvsimError *error)
{
    const PoolTraffic *traffic = context;
    KvsimNext next;
    while ((next = source_next(&traffic->all, request, error)) == KVSIM_NEXT_REQUEST) {
        const RequestRoute *route = routes_find(traffic->routes, request->id);
        if (route == NULL || route->pool == traffic->pool || route->prompt_pool == traffic->pool) {
            break;
        }
    }
    return next;
}

static KvsimSource pool_source(Arena *arena, const void *recipe)
{
    PoolTraffic *traffic = ARENA_NEW(arena, PoolTraffic);
    *traffic = *(const PoolTraffic *)recipe;
    traffic->all = traffic_timed_source(arena, traffic->traffic);
    return (KvsimSource){.context = traffic, .next = pool_traffic_next};
}

static PoolTraffic busiest_traffic(const FleetDemand *demand, size_t group)
{
    return (PoolTraffic){.traffic = demand->plan->traffic,
                         .routes = &demand->routes,
                         .pool = demand->groups[group].busiest};
}

/* What the active blocks and the largest reserve leave of the pool. */
static int64_t room_for_prefixes(const HeadroomOptions *options, int64_t pool_blocks,
                                 const PoolDemand *demand)
{
    const PoolNeeds needs = {.pool_blocks = pool_blocks,
                             .active_blocks = demand->active_blocks,
                             .allowance = options->allowance};
    int64_t room = pool_blocks;
    for (size_t i = 0; i < options->window_count; i++) {
        const WindowDemand *window = &demand->windows[i];
        room = MIN(room, budget_of(&needs, window->window_s, window->burst_blocks).slack_blocks);
    }
    return MAX(0, room);
}

static bool measure_working_set(Arena *scratch, FleetDemand *fleet, size_t group, KvsimError *error)
{
    const KvsimConfig *config = plan_group(fleet->plan, group).config;
    const HeadroomOptions *options = fleet->options;
    PoolDemand *demand = &fleet->groups[group];
    if (!traffic_facts(fleet->plan->traffic)->has_identity ||
        !config->engine.enable_prefix_caching) {
        return true;
    }
    const PoolTraffic traffic = busiest_traffic(fleet, group);
    PromptCache cache = {.make_source = pool_source, .recipe = &traffic, .config = config};
    Retention *all = retention_create(scratch, pool_source(scratch, &traffic),
                                      kv_layout_block_size(config), RETAIN_FOR_EVER);
    CachePoint room = {.blocks = room_for_prefixes(options, config->engine.kv_blocks, demand)};
    if (!prompt_cache_open(scratch, &cache, error) || !retention_advance(all, INT64_MAX, error) ||
        !prompt_cache_hit_rate(scratch, &cache, NULL, &room, error)) {
        return false;
    }
    const RetentionTally *tally = retention_tally(all);
    demand->one_hit_share =
        1 - share_of((double)tally->reused_blocks, (double)tally->distinct_blocks);
    demand->ceiling_hit_rate = cache.ceiling.hit_rate;
    demand->target_hit_rate = isnan(options->target_hit_rate) ? USUAL_SHARE_OF_HITS * room.hit_rate
                                                              : options->target_hit_rate;
    const HitRateTarget target = {NULL, MIN(demand->target_hit_rate, demand->ceiling_hit_rate),
                                  &room, 1};
    const bool found =
        prompt_cache_working_set(scratch, &cache, &target, &demand->working_set_blocks, error);
    if (room.hit_rate >= target.hit_rate) {
        demand->working_set_blocks = MIN(demand->working_set_blocks, room.blocks);
    }
    return found;
}

bool prefixes_measure_working_set(Arena *arena, FleetDemand *demand, KvsimError *error)
{
    const size_t group = plan_group_count(demand->plan) - 1;
    Arena *scratch = arena_child(arena);
    const bool measured = measure_working_set(scratch, demand, group, error);
    arena_destroy(scratch);
    if (!isnan(demand->options->working_set_blocks)) {
        demand->groups[group].working_set_blocks = (int64_t)demand->options->working_set_blocks;
        demand->groups[group].target_hit_rate = NAN;
    }
    return measured;
}

/* In the real pool, since that is where eviction happens. */
bool prefixes_measure_retained(Arena *arena, FleetDemand *demand, size_t group, KvsimError *error)
{
    const HeadroomOptions *options = demand->options;
    Arena *scratch = arena_child(arena);
    PoolWatch watch = {.arena = scratch,
                       .plan = demand->plan,
                       .real = demand->plan,
                       .ticks = demand->ticks,
                       .earlier = demand->real,
                       .reads_retained = true,
                       .retained_pool = demand->groups[group].busiest};
    if (!isnan(options->ttl_s)) {
        const PoolTraffic traffic = busiest_traffic(demand, group);
        watch.unexpired = retention_create(
            scratch, pool_source(scratch, &traffic),
            kv_layout_block_size(plan_group(demand->plan, group).config), s_to_ns(options->ttl_s));
    }
    const bool replayed = watch_replay(&watch, (Progress){0}, error);
    for (size_t i = 0; replayed && i < options->window_count; i++) {
        const BlockSeries *series = watch.pools.items[watch.retained_pool].series;
        demand->groups[group].windows[i].retained_blocks =
            counts_percentile(scratch, &series->windows[i].growth, options->burst_percentile);
    }
    arena_destroy(scratch);
    return replayed;
}
