#include "analysis/studies/headroom/demand.h"

#include <math.h>

enum {
    TICKS_PER_SHORTEST_WINDOW = 10
};

/* In a pool that gets this full, a policy that holds requests back does so for want of blocks. */
static const double TELLING_UTILIZATION = 0.5;

static Ticks ticks_of(Arena *arena, const HeadroomOptions *options, const ArrivalSpan *span)
{
    const int64_t tick_ns = s_to_ns(options->windows_s[0]) / TICKS_PER_SHORTEST_WINDOW;
    int64_t *window_ticks = ARENA_ARRAY(arena, int64_t, options->window_count);
    for (size_t i = 0; i < options->window_count; i++) {
        window_ticks[i] = llround((double)s_to_ns(options->windows_s[i]) / (double)tick_ns);
    }
    return (Ticks){span->first_ns, tick_ns, window_ticks, options->window_count};
}

static bool pool_held_back(const KvsimResult *result)
{
    return result->preemptions > 0 || result->wait_share[KVSIM_WAIT_KV_BLOCKS] > 0 ||
           result->ends[KVSIM_EXCEEDS_POOL] + result->ends[KVSIM_OUTGREW_POOL] > 0 ||
           (result->wait_share[KVSIM_WAIT_POLICY] > 0 &&
            result->block_utilization_peak > TELLING_UTILIZATION);
}

static const Plan *with_pools_doubled(Arena *arena, const Plan *plan)
{
    Plan *roomy = ARENA_NEW(arena, Plan);
    *roomy = *plan;
    roomy->config.engine.kv_blocks = MIN(2 * plan->config.engine.kv_blocks, KVSIM_MAX_BLOCKS);
    if (plan->prefillers != NULL) {
        KvsimConfig *config = plan_unshare_prefillers(arena, roomy);
        config->engine.kv_blocks = MIN(2 * config->engine.kv_blocks, KVSIM_MAX_BLOCKS);
    }
    return roomy;
}

static PoolWatch *watch_create(Arena *arena, const FleetDemand *demand, const Plan *plan)
{
    PoolWatch *watch = ARENA_NEW(arena, PoolWatch);
    *watch = (PoolWatch){
        .arena = arena_child(arena), .plan = plan, .real = demand->plan, .ticks = demand->ticks};
    return watch;
}

/* A full pool hides demand. One without a limit would also keep more prefixes than the real one
 * can, so the pools grow only until they hold no request back. */
static bool watch_uncapped(Arena *arena, FleetDemand *demand, Progress progress,
                           PoolWatch **uncapped, KvsimError *error)
{
    const Plan *plan = demand->plan;
    const bool needs_routes =
        plan->config.fleet.replicas > 1 || plan->config.data_parallel_size > 1 ||
        plan->prefillers != NULL || plan->config.fleet.event_count > 0 ||
        scenario_has(plan->scenario, "autoscale") || traffic_facts(plan->traffic)->has_followers;
    PoolWatch *watch = watch_create(arena, demand, plan);
    watch->routes = needs_routes ? &demand->routes : NULL;
    demand->real = watch;
    bool replayed = watch_replay(watch, progress, error);
    while (replayed && pool_held_back(watch->result) &&
           plan->config.engine.kv_blocks < KVSIM_MAX_BLOCKS) {
        if (watch != demand->real) {
            arena_destroy(watch->arena);
        }
        plan = with_pools_doubled(arena, plan);
        watch = watch_create(arena, demand, plan);
        replayed = watch_replay(watch, (Progress){0}, error);
    }
    *uncapped = watch_create(arena, demand, plan);
    (*uncapped)->earlier = watch;
    return replayed && watch_replay(*uncapped, (Progress){0}, error);
}

/* The percentile of all the readings that is this one of their highest `share`. */
static double within_top(double share, double percentile)
{
    return percentile + (100 - percentile) * (1 - share);
}

/* Returns the pool's need: its active blocks and its largest burst. */
static int64_t take_pool(Arena *arena, const HeadroomOptions *options, const PoolWatch *watch,
                         int32_t pool, PoolDemand *demand)
{
    const BlockSeries *series = watch->pools.items[pool].series;
    const double share = watch_traffic_share(watch, &watch->pools.items[pool]);
    const int64_t active =
        counts_percentile(arena, &series->levels, within_top(share, options->planning_percentile));
    demand->traffic_share = MIN(demand->traffic_share, share);
    int64_t largest_burst = 0;
    demand->active_blocks = MAX(demand->active_blocks, active);
    for (size_t i = 0; i < series->window_count; i++) {
        WindowDemand *window = &demand->windows[i];
        const int64_t burst = counts_percentile(arena, &series->windows[i].growth,
                                                within_top(share, options->burst_percentile));
        if (window->active == NULL ||
            series->windows[i].worst.blocks > window->active->worst.blocks) {
            window->active = &series->windows[i];
            window->pool = pool;
        }
        window->window_s = options->windows_s[i];
        window->burst_blocks = MAX(window->burst_blocks, burst);
        largest_burst = MAX(largest_burst, burst);
    }
    return active + largest_burst;
}

static PoolDemand demand_of_group(Arena *arena, const HeadroomOptions *options,
                                  const PoolWatch *watch, size_t group)
{
    PoolDemand demand = {.uncapped_blocks = plan_group(watch->plan, group).config->engine.kv_blocks,
                         .traffic_share = 1,
                         .target_hit_rate = NAN,
                         .ceiling_hit_rate = NAN,
                         .one_hit_share = NAN};
    int64_t max_need = -1;
    double sum = 0;
    double others = -1;
    for (int32_t i = 0; (size_t)i < watch->pools.count; i++) {
        const WatchedPool *pool = &watch->pools.items[i];
        if (pool->group != group) {
            continue;
        }
        const int64_t need = take_pool(arena, options, watch, i, &demand);
        demand.busiest = need > max_need ? i : demand.busiest;
        max_need = MAX(max_need, need);
        sum += (double)need;
        others++;
        demand.longest_overload_s = MAX(demand.longest_overload_s,
                                        ns_to_s(pool->longest_over_ticks * watch->ticks.tick_ns));
    }
    demand.unevenness = others * (double)max_need / MAX(1, sum - (double)max_need);
    return demand;
}

bool demand_measure(Arena *arena, const Plan *plan, const HeadroomOptions *options,
                    Progress progress, FleetDemand *demand, KvsimError *error)
{
    *demand = (FleetDemand){.plan = plan, .options = options};
    if (!arrival_span(arena, plan->traffic, &demand->span, error)) {
        return false;
    }
    demand->ticks = ticks_of(arena, options, &demand->span);
    PoolWatch *watch = NULL;
    if (!watch_uncapped(arena, demand, progress, &watch, error)) {
        return false;
    }
    demand->uncapped = watch->result;
    for (size_t group = 0; group < plan_group_count(plan); group++) {
        demand->groups[group] = demand_of_group(arena, options, watch, group);
    }
    return true;
}
