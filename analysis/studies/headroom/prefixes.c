#include "analysis/studies/headroom/prefixes.h"

#include <math.h>

#include "analysis/studies/headroom/budget.h"
#include "sim/cache/lru_curve.h"
#include "traces/transforms/stream.h"

static const double USUAL_SHARE_OF_HITS = 0.9;

/* The requests that one pool was sent. */
typedef struct {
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

static KvsimSource busiest_source(Arena *arena, const FleetDemand *demand, size_t group)
{
    PoolTraffic *traffic = ARENA_NEW(arena, PoolTraffic);
    *traffic = (PoolTraffic){traffic_timed_source(arena, demand->plan->traffic), &demand->routes,
                             demand->groups[group].busiest};
    return (KvsimSource){.context = traffic, .next = pool_traffic_next};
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
    const KvsimEngine *engine = &plan_group(fleet->plan, group).config->engine;
    const HeadroomOptions *options = fleet->options;
    PoolDemand *demand = &fleet->groups[group];
    if (!traffic_facts(fleet->plan->traffic)->has_identity || !engine->enable_prefix_caching) {
        return true;
    }
    const KvsimSource source = busiest_source(scratch, fleet, group);
    Retention *all = retention_create(scratch, busiest_source(scratch, fleet, group),
                                      engine->block_size, RETAIN_FOR_EVER);
    LruCurve curve;
    if (!lru_curve_measure(scratch, &source, engine->block_size, &curve, error) ||
        !retention_advance(all, INT64_MAX, error)) {
        return false;
    }
    const RetentionTally *tally = retention_tally(all);
    demand->one_hit_share =
        1 - share_of((double)tally->reused_blocks, (double)tally->distinct_blocks);
    demand->ceiling_hit_rate = lru_curve_ceiling(&curve);
    demand->target_hit_rate =
        isnan(options->target_hit_rate)
            ? USUAL_SHARE_OF_HITS *
                  lru_curve_hit_rate(&curve, room_for_prefixes(options, engine->kv_blocks, demand))
            : options->target_hit_rate;
    const double reachable = MIN(demand->target_hit_rate, demand->ceiling_hit_rate);
    demand->working_set_blocks =
        reachable > 0 ? MAX(0, lru_curve_working_set(&curve, reachable)) : 0;
    return true;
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
                       .span = &demand->span,
                       .ticks = demand->ticks,
                       .earlier = demand->real,
                       .reads_retained = true,
                       .retained_pool = demand->groups[group].busiest};
    if (!isnan(options->ttl_s)) {
        watch.unexpired = retention_create(
            scratch, busiest_source(scratch, demand, group),
            plan_group(demand->plan, group).config->engine.block_size, s_to_ns(options->ttl_s));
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
