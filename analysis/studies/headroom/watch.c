#include "analysis/studies/headroom/watch.h"

#include <math.h>

/* Traffic is steady if it lasts this many ramps in all, and this many on end. Otherwise each spell
 * of it is itself a burst. */
static const double STEADY_RAMPS = 5, SPELL_RAMPS = 2;
/* A pool is nearly empty below this share of the level at which most of its work is done. */
static const double NEARLY_EMPTY_SHARE = 0.05;

const RequestRoute *routes_find(const RequestRoutes *routes, int64_t id)
{
    const MapValue *index = map_find(&routes->by_id, (uint64_t)id);
    return index != NULL ? &routes->all.items[index->number] : NULL;
}

/* A pool fills to its usual level in about the time that a long request is served. */
static double ramp_time_s(const KvsimResult *result)
{
    return result->prefill_s.p99 + result->decode_s.p99;
}

static int64_t ramp_ticks(const PoolWatch *watch)
{
    const double ramp_s = ramp_time_s(watch->earlier->result);
    const bool is_steady = active_time_s(watch->earlier->result) >= STEADY_RAMPS * ramp_s &&
                           ns_to_s(watch->earlier->longest_spell_ns) >= SPELL_RAMPS * ramp_s;
    return is_steady ? ceil_div(s_to_ns(ramp_s), watch->ticks.tick_ns) : 0;
}

static void resume(const PoolWatch *watch, size_t index, int64_t idle_ticks)
{
    const WatchedPool *pool = &watch->pools.items[index];
    const PoolWatch *earlier = watch->earlier;
    if (watch->reads_retained || earlier == NULL || index >= earlier->pools.count ||
        ramp_ticks(watch) == 0) {
        series_resume(pool->series, idle_ticks, pool->held, 0);
        return;
    }
    const WatchedPool *before = &earlier->pools.items[index];
    const double ticks = MAX(1, active_time_s(earlier->result) / ns_to_s(watch->ticks.tick_ns));
    const BlockLevel usual = {llround(before->block_ticks / ticks),
                              llround(before->output_block_ticks / ticks)};
    series_resume(pool->series, idle_ticks, usual, ramp_ticks(watch));
}

static WatchedPool *pool_at(PoolWatch *watch, int32_t index)
{
    while (watch->pools.count <= (size_t)index) {
        BlockSeries *series =
            series_create(watch->arena, watch->ticks.window_ticks, watch->ticks.window_count);
        VECTOR_PUSH(watch->arena, &watch->pools, (WatchedPool){.series = series});
        resume(watch, watch->pools.count - 1, 0);
    }
    return &watch->pools.items[index];
}

static bool request_ended(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    PoolWatch *watch = context;
    RequestRoutes *routes = watch->routes;
    if (outcome->replica >= 0) {
        pool_at(watch, outcome->replica)->ended_output_tokens += outcome->output_tokens;
    }
    if (routes != NULL && !outcome->will_retry) {
        const bool was_prefilled = watch->plan->prefillers != NULL && outcome->prefill_replica >= 0;
        map_put(watch->arena, &routes->by_id, (uint64_t)outcome->id)->number =
            (int64_t)routes->all.count;
        VECTOR_PUSH(watch->arena, &routes->all,
                    (RequestRoute){outcome->arrival_ns, outcome->replica,
                                   was_prefilled ? outcome->prefill_replica : outcome->replica});
    }
    if (watch->has_failed) {
        *error = watch->failure;
    }
    return !watch->has_failed;
}

/* A hybrid's prefix has at most a block in each KV group for each that the retention counts. */
static BlockLevel retained_level(PoolWatch *watch, const KvsimGauges *gauges, int64_t time_ns)
{
    if (watch->unexpired == NULL || watch->has_failed) {
        return (BlockLevel){.blocks = gauges->cached_blocks};
    }
    watch->has_failed = !retention_advance(watch->unexpired, time_ns, &watch->failure);
    const int64_t idle = retention_tally(watch->unexpired)->live_blocks *
                             MAX(1, watch->plan->config.kv_group_count) -
                         gauges->active_blocks;
    return (BlockLevel){.blocks = MIN(gauges->cached_blocks, MAX(0, idle))};
}

/* Generated tokens go on taking blocks in each group that keeps them all. */
static BlockLevel active_level(const PoolWatch *watch, const WatchedPool *pool,
                               const KvsimGauges *gauges)
{
    const KvsimConfig *config = plan_group(watch->plan, pool->group).config;
    const int64_t tokens =
        gauges->role == KVSIM_ROLE_PREFILL ? 0 : gauges->output_tokens - pool->ended_output_tokens;
    int64_t blocks = config->kv_group_count == 0 ? tokens / config->engine.block_size : 0;
    for (int32_t i = 0; i < config->kv_group_count; i++) {
        const KvsimKvGroup *group = &config->kv_groups[i];
        blocks += group->type == KVSIM_KV_FULL
                      ? tokens / MAX(group->block_size, config->engine.block_size)
                      : 0;
    }
    return (BlockLevel){gauges->active_blocks, blocks};
}

/* No sample is taken while the whole fleet has nothing to do. */
static void pass_unsampled_ticks(PoolWatch *watch, int32_t index, int64_t ticks)
{
    WatchedPool *pool = &watch->pools.items[index];
    if (watch->earlier != NULL && ticks > 0 &&
        (ticks + 1) * watch->ticks.tick_ns >= watch->earlier->shortest_idle_ns) {
        resume(watch, (size_t)index, ticks);
    } else {
        series_add(pool->series, pool->held, ticks);
    }
}

static void count_busy_tick(const PoolWatch *watch, size_t index, int64_t blocks)
{
    WatchedPool *pool = &watch->pools.items[index];
    pool->squared_block_ticks += (double)blocks * (double)blocks;
    if (watch->earlier != NULL && index < watch->earlier->pools.count) {
        const WatchedPool *before = &watch->earlier->pools.items[index];
        const bool is_busy =
            (double)blocks >
            NEARLY_EMPTY_SHARE * share_of(before->squared_block_ticks, before->block_ticks);
        pool->busy_ticks += is_busy;
        pool->spell_ticks = is_busy ? pool->spell_ticks + 1 : 0;
        pool->longest_spell_ticks = MAX(pool->longest_spell_ticks, pool->spell_ticks);
    }
}

double watch_traffic_share(const PoolWatch *watch, const WatchedPool *pool)
{
    const double share = share_of((double)pool->busy_ticks, (double)pool->series->ticks);
    const double spell_s = ns_to_s(pool->longest_spell_ticks * watch->ticks.tick_ns);
    const bool is_steady = spell_s > SPELL_RAMPS * ramp_time_s(watch->result);
    return is_steady && share < 0.5 ? share : 1;
}

static void read_pool(PoolWatch *watch, int32_t index, const KvsimSample *sample)
{
    const KvsimGauges *gauges = &sample->replicas[index];
    const int64_t since_ns = sample->time_ns - watch->ticks.start_ns;
    WatchedPool *pool = pool_at(watch, index);
    BlockSeries *series = pool->series;
    pool->group = gauges->role == KVSIM_ROLE_PREFILL;
    const BlockLevel level = watch->reads_retained ? retained_level(watch, gauges, sample->time_ns)
                                                   : active_level(watch, pool, gauges);
    if (since_ns >= 0) {
        pass_unsampled_ticks(watch, index,
                             ceil_div(since_ns, watch->ticks.tick_ns) - series->ticks -
                                 series->idle_ticks);
        if (since_ns == (series->ticks + series->idle_ticks) * watch->ticks.tick_ns) {
            const int64_t real_blocks =
                plan_group(watch->real, pool->group).config->engine.kv_blocks;
            series_add(series, level, 1);
            count_busy_tick(watch, (size_t)index, level.blocks);
            pool->block_ticks += (double)level.blocks;
            pool->output_block_ticks += (double)level.output_blocks;
            pool->over_ticks = gauges->demand_blocks > real_blocks ? pool->over_ticks + 1 : 0;
            pool->longest_over_ticks = MAX(pool->longest_over_ticks, pool->over_ticks);
        }
    }
    pool->held = level;
}

static int64_t take_sample(void *context, const KvsimSample *sample)
{
    PoolWatch *watch = context;
    const Ticks *ticks = &watch->ticks;
    for (int32_t index = 0; index < sample->replica_count; index++) {
        if (!watch->reads_retained || index == watch->retained_pool) {
            read_pool(watch, index, sample);
        }
    }
    const int64_t since_ns = sample->time_ns - ticks->start_ns;
    const TimeRange gap = {MAX(watch->last_sample_ns, ticks->start_ns), sample->time_ns};
    if (gap.until_ns - gap.from_ns >= MAX(MIN_IDLE_NS, 2 * ticks->tick_ns)) {
        VECTOR_PUSH(watch->arena, &watch->idle, gap);
    }
    watch->last_sample_ns = sample->time_ns;
    return ticks->start_ns + (since_ns < 0 ? 0 : (since_ns / ticks->tick_ns + 1) * ticks->tick_ns);
}

/* A pool is just as empty during a long think time, so here that is idle too. */
static void find_idle_gaps(PoolWatch *watch)
{
    KvsimResult *result = ARENA_NEW(watch->arena, KvsimResult);
    *result = *watch->result;
    watch->result = result;
    result->idle_s = ns_to_s(keep_idle_gaps(
        watch->arena, &watch->idle, (TimeRange){watch->ticks.start_ns, watch->last_sample_ns},
        result->requests.offered));
    watch->shortest_idle_ns = INT64_MAX;
    int64_t resumed_ns = watch->ticks.start_ns;
    for (size_t i = 0; i < watch->idle.count; i++) {
        const TimeRange *gap = &watch->idle.items[i];
        watch->shortest_idle_ns = MIN(watch->shortest_idle_ns, gap->until_ns - gap->from_ns);
        watch->longest_spell_ns = MAX(watch->longest_spell_ns, gap->from_ns - resumed_ns);
        resumed_ns = gap->until_ns;
    }
    watch->longest_spell_ns = MAX(watch->longest_spell_ns, watch->last_sample_ns - resumed_ns);
}

bool watch_replay(PoolWatch *watch, Progress progress, KvsimError *error)
{
    const KvsimObserver observer = {
        .context = watch, .request_ended = request_ended, .sample = take_sample};
    const Replay replay = {.plan = watch->plan,
                           .policy = watch->plan->config.policy,
                           .observer = &observer,
                           .progress = progress};
    pool_at(watch, watch->retained_pool);
    if (!replay_run(watch->arena, &replay, &watch->result, error)) {
        return false;
    }
    find_idle_gaps(watch);
    return true;
}
