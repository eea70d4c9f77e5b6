#include "analysis/studies/headroom/watch.h"

const Route *routes_find(const Routes *routes, int64_t id)
{
    const MapValue *index = map_find(&routes->by_id, (uint64_t)id);
    return index != NULL ? &routes->all.items[index->number] : NULL;
}

static Watched *watched_at(Watch *watch, int32_t replica)
{
    while (watch->replicas.count <= (size_t)replica) {
        BlockSeries *series =
            series_create(watch->arena, watch->ticks.window_ticks, watch->ticks.window_count);
        VECTOR_PUSH(watch->arena, &watch->replicas, (Watched){.series = series});
    }
    return &watch->replicas.items[replica];
}

static bool request_ended(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    Watch *watch = context;
    Routes *routes = watch->routes;
    if (outcome->replica >= 0) {
        watched_at(watch, outcome->replica)->ended_output_tokens += outcome->output_tokens;
    }
    if (routes != NULL && !outcome->will_retry) {
        map_put(watch->arena, &routes->by_id, (uint64_t)outcome->id)->number =
            (int64_t)routes->all.count;
        VECTOR_PUSH(watch->arena, &routes->all, (Route){outcome->arrival_ns, outcome->replica});
    }
    if (watch->has_failed) {
        *error = watch->failure;
    }
    return !watch->has_failed;
}

static Level retained_level(Watch *watch, const KvsimGauges *gauges, int64_t time_ns)
{
    if (watch->unexpired == NULL || watch->has_failed) {
        return (Level){.blocks = gauges->cached_blocks};
    }
    watch->has_failed = !retention_advance(watch->unexpired, time_ns, &watch->failure);
    const int64_t idle = retention_tally(watch->unexpired)->live_blocks - gauges->active_blocks;
    return (Level){.blocks = MIN(gauges->cached_blocks, MAX(0, idle))};
}

static Level active_level(const Watch *watch, const Watched *watched, const KvsimGauges *gauges)
{
    const int64_t held_tokens = gauges->output_tokens - watched->ended_output_tokens;
    return (Level){gauges->active_blocks, held_tokens / watch->plan->config.engine.block_size};
}

static void read_replica(Watch *watch, int32_t replica, const KvsimSample *sample)
{
    const KvsimGauges *gauges = &sample->replicas[replica];
    const int64_t since_ns = sample->time_ns - watch->ticks.start_ns;
    Watched *watched = watched_at(watch, replica);
    BlockSeries *series = watched->series;
    const Level level = watch->reads_retained ? retained_level(watch, gauges, sample->time_ns)
                                              : active_level(watch, watched, gauges);
    if (since_ns >= 0) {
        series_add(series, watched->held, ceil_div(since_ns, watch->ticks.tick_ns) - series->ticks);
        if (since_ns == series->ticks * watch->ticks.tick_ns) {
            series_add(series, level, 1);
            watched->over_ticks =
                gauges->demand_blocks > watch->pool_blocks ? watched->over_ticks + 1 : 0;
            watched->longest_over_ticks = MAX(watched->longest_over_ticks, watched->over_ticks);
        }
    }
    watched->held = level;
}

static int64_t take_sample(void *context, const KvsimSample *sample)
{
    Watch *watch = context;
    const Ticks *ticks = &watch->ticks;
    for (int32_t replica = 0; replica < sample->replica_count; replica++) {
        if (!watch->reads_retained || replica == watch->retained_replica) {
            read_replica(watch, replica, sample);
        }
    }
    const int64_t since_ns = sample->time_ns - ticks->start_ns;
    return ticks->start_ns + (since_ns < 0 ? 0 : (since_ns / ticks->tick_ns + 1) * ticks->tick_ns);
}

bool watch_replay(Watch *watch, Progress progress, const KvsimResult **result, KvsimError *error)
{
    const KvsimObserver observer = {
        .context = watch, .request_ended = request_ended, .sample = take_sample};
    const Replay replay = {.plan = watch->plan,
                           .policy = watch->plan->config.policy,
                           .observer = &observer,
                           .progress = progress};
    watched_at(watch, watch->retained_replica);
    return replay_run(watch->arena, &replay, result, error);
}
