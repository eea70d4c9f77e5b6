#include "analysis/studies/headroom/demand.h"

#include <math.h>

#include "analysis/common/arrivals.h"
#include "analysis/studies/headroom/budget.h"
#include "sim/cache/lru_curve.h"
#include "traces/transforms/stream.h"

enum {
    TICKS_PER_SHORTEST_WINDOW = 10
};

static const double USUAL_SHARE_OF_HITS = 0.9;
/* In a pool that gets this full, a policy that holds requests back does so for want of blocks. */
static const double TELLING_UTILIZATION = 0.5;

static bool set_ticks(Arena *arena, const Plan *plan, const double *windows_s, size_t count,
                      Ticks *ticks, KvsimError *error)
{
    ArrivalSpan span;
    if (!arrival_span(arena, plan->traffic, &span, error)) {
        return false;
    }
    int64_t *window_ticks = ARENA_ARRAY(arena, int64_t, count);
    *ticks = (Ticks){span.first_ns, s_to_ns(windows_s[0]) / TICKS_PER_SHORTEST_WINDOW, window_ticks,
                     count};
    for (size_t i = 0; i < count; i++) {
        window_ticks[i] = llround((double)s_to_ns(windows_s[i]) / (double)ticks->tick_ns);
    }
    return true;
}

static bool pool_held_back(const KvsimResult *result)
{
    return result->preemptions > 0 || result->wait_share[KVSIM_WAIT_KV_BLOCKS] > 0 ||
           result->ends[KVSIM_EXCEEDS_POOL] + result->ends[KVSIM_OUTGREW_POOL] > 0 ||
           (result->wait_share[KVSIM_WAIT_POLICY] > 0 &&
            result->block_utilization_peak > TELLING_UTILIZATION);
}

/* A full pool hides demand. One without a limit would also keep more prefixes than the real one
 * can, so the pool grows only until it holds no request back. */
static bool watch_uncapped(Arena *arena, const Plan *plan, Progress progress, ReplicaDemand *demand,
                           Watch *watch, KvsimError *error)
{
    const bool needs_routes =
        plan->config.fleet.replicas > 1 || plan->config.fleet.event_count > 0 ||
        scenario_has(plan->scenario, "autoscale") || traffic_facts(plan->traffic)->has_followers;
    Plan roomy = *plan;
    int64_t *blocks = &roomy.config.engine.kv_blocks;
    const KvsimResult *result = NULL;
    for (bool is_real = true;; is_real = false) {
        *watch = (Watch){.arena = arena_child(arena),
                         .plan = &roomy,
                         .ticks = demand->ticks,
                         .pool_blocks = plan->config.engine.kv_blocks,
                         .routes = is_real && needs_routes ? &demand->routes : NULL};
        if (!watch_replay(watch, is_real ? progress : (Progress){0}, &result, error)) {
            return false;
        }
        if (!pool_held_back(result) || *blocks == KVSIM_MAX_BLOCKS) {
            break;
        }
        *blocks = MIN(2 * *blocks, KVSIM_MAX_BLOCKS);
        if (watch->routes == NULL) {
            arena_destroy(watch->arena);
        }
    }
    watch->plan = plan;
    demand->uncapped_blocks = *blocks;
    demand->requests = result->requests.offered;
    demand->duration_s = result->duration_s;
    demand->falls_behind = result->overloaded;
    return true;
}

/* Returns the replica's need: its active blocks and its largest burst. */
static int64_t take_replica(Arena *arena, const Scenario *scenario, const BlockSeries *series,
                            int32_t replica, ReplicaDemand *demand)
{
    const int64_t active =
        counts_percentile(arena, &series->levels, scenario_number(scenario, "planning-percentile"));
    int64_t largest_burst = 0;
    demand->active_blocks = MAX(demand->active_blocks, active);
    for (size_t i = 0; i < series->window_count; i++) {
        WindowDemand *window = &demand->windows[i];
        const int64_t burst = counts_percentile(arena, &series->windows[i].growth,
                                                scenario_number(scenario, "burst-percentile"));
        if (window->active == NULL ||
            series->windows[i].most.blocks > window->active->most.blocks) {
            window->active = &series->windows[i];
            window->replica = replica;
        }
        window->burst_blocks = MAX(window->burst_blocks, burst);
        largest_burst = MAX(largest_burst, burst);
    }
    return active + largest_burst;
}

static void take_replicas(Arena *arena, const Watch *watch, ReplicaDemand *demand)
{
    int64_t most = -1;
    double sum = 0;
    for (int32_t i = 0; (size_t)i < watch->replicas.count; i++) {
        const Watched *watched = &watch->replicas.items[i];
        const int64_t need = take_replica(arena, watch->plan->scenario, watched->series, i, demand);
        demand->busiest = need > most ? i : demand->busiest;
        most = MAX(most, need);
        sum += (double)need;
        demand->longest_overload_s =
            MAX(demand->longest_overload_s,
                ns_to_s(watched->longest_over_ticks * watch->ticks.tick_ns));
    }
    const double others = (double)watch->replicas.count - 1;
    demand->unevenness = others * (double)most / MAX(1, sum - (double)most);
}

/* The requests that the busiest replica was sent. */
typedef struct {
    KvsimSource all;
    const ReplicaDemand *demand;
} ReplicaShare;

static KvsimNext share_next(void *context, KvsimRequest *request, KvsimError *error)
{
    const ReplicaShare *share = context;
    KvsimNext next;
    while ((next = source_next(&share->all, request, error)) == KVSIM_NEXT_REQUEST) {
        const Route *route = routes_find(&share->demand->routes, request->id);
        if (route == NULL || route->replica == share->demand->busiest) {
            break;
        }
    }
    return next;
}

static KvsimSource busiest_source(Arena *arena, const Plan *plan, const ReplicaDemand *demand)
{
    ReplicaShare *share = ARENA_NEW(arena, ReplicaShare);
    *share = (ReplicaShare){traffic_timed_source(arena, plan->traffic), demand};
    return (KvsimSource){.context = share, .next = share_next};
}

/* What the active blocks and the largest reserve leave of the pool. */
static int64_t room_for_prefixes(const Plan *plan, const ReplicaDemand *demand)
{
    const Needs needs = {.pool_blocks = plan->config.engine.kv_blocks,
                         .active_blocks = demand->active_blocks,
                         .allowance = scenario_number(plan->scenario, "allowance")};
    int64_t room = needs.pool_blocks;
    for (size_t i = 0; i < demand->ticks.window_count; i++) {
        const WindowDemand *window = &demand->windows[i];
        room = MIN(room, budget_of(&needs, window->window_s, window->burst_blocks).slack_blocks);
    }
    return MAX(0, room);
}

static bool measure_working_set(Arena *scratch, const Plan *plan, ReplicaDemand *demand,
                                KvsimError *error)
{
    const KvsimEngine *engine = &plan->config.engine;
    demand->target_hit_rate = demand->ceiling_hit_rate = demand->one_hit_share = NAN;
    if (!traffic_facts(plan->traffic)->has_identity || !engine->enable_prefix_caching) {
        return true;
    }
    const KvsimSource source = busiest_source(scratch, plan, demand);
    Retention *all = retention_create(scratch, busiest_source(scratch, plan, demand),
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
    demand->target_hit_rate = scenario_number_or(
        plan->scenario, "target-hit-rate",
        USUAL_SHARE_OF_HITS * lru_curve_hit_rate(&curve, room_for_prefixes(plan, demand)));
    const double reachable = MIN(demand->target_hit_rate, demand->ceiling_hit_rate);
    demand->working_set_blocks =
        reachable > 0 ? MAX(0, lru_curve_working_set(&curve, reachable)) : 0;
    return true;
}

/* In the real pool, since that is where eviction happens. */
static bool measure_retained(Arena *scratch, const Plan *plan, ReplicaDemand *demand,
                             KvsimError *error)
{
    const Scenario *scenario = plan->scenario;
    Watch watch = {.arena = scratch,
                   .plan = plan,
                   .ticks = demand->ticks,
                   .reads_retained = true,
                   .retained_replica = demand->busiest};
    if (scenario_has(scenario, "ttl")) {
        watch.unexpired =
            retention_create(scratch, busiest_source(scratch, plan, demand),
                             plan->config.engine.block_size, scenario_time_ns(scenario, "ttl"));
    }
    const KvsimResult *result = NULL;
    if (!watch_replay(&watch, (Progress){0}, &result, error)) {
        return false;
    }
    const BlockSeries *series = watch.replicas.items[demand->busiest].series;
    for (size_t i = 0; i < series->window_count; i++) {
        demand->windows[i].retained_blocks = counts_percentile(
            scratch, &series->windows[i].growth, scenario_number(scenario, "burst-percentile"));
    }
    return true;
}

bool demand_measure(Arena *arena, const Plan *plan, const double *windows_s, size_t window_count,
                    Progress progress, ReplicaDemand *demand, KvsimError *error)
{
    *demand = (ReplicaDemand){.windows = ARENA_ARRAY(arena, WindowDemand, window_count)};
    for (size_t i = 0; i < window_count; i++) {
        demand->windows[i].window_s = windows_s[i];
    }
    Watch watch;
    if (!set_ticks(arena, plan, windows_s, window_count, &demand->ticks, error) ||
        !watch_uncapped(arena, plan, progress, demand, &watch, error)) {
        return false;
    }
    take_replicas(arena, &watch, demand);
    Arena *scratch = arena_child(arena);
    const bool measured = measure_working_set(scratch, plan, demand, error) &&
                          measure_retained(scratch, plan, demand, error);
    arena_destroy(scratch);
    return measured;
}
