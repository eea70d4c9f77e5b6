#include "sim/fleet/result.h"

#include <stdlib.h>

const char *kvsim_end_name(KvsimEnd end)
{
    static const char *const names[KVSIM_END_COUNT] = {
        "completed", "exceeds_model_len", "exceeds_pool", "outgrew_pool",
        "refused",   "timed_out",         "no_replica"};
    return (size_t)end < COUNT_OF(names) ? names[end] : "unknown";
}

const char *kvsim_role_name(KvsimRole role)
{
    static const char *const names[] = {"both", "prefill", "decode"};
    return (size_t)role < COUNT_OF(names) ? names[role] : "unknown";
}

const char *kvsim_wait_name(KvsimWait wait)
{
    static const char *const names[KVSIM_WAIT_COUNT] = {
        "none", "kv_blocks", "max_num_seqs", "token_budget", "policy", "adapter", "transfer"};
    return (size_t)wait < COUNT_OF(names) ? names[wait] : "unknown";
}

/* Clamped, since times are cut to whole nanoseconds at the edges of a run. */
static double bounded_share(double part, double whole)
{
    const double share = share_of(part, whole);
    return MAX(MIN(share, 1), 0);
}

static void add_counts(KvsimResult *result, const Tally *tally)
{
    result->steps += tally->steps;
    result->preemptions += tally->preemptions;
    result->swaps += tally->swaps;
    result->evictions += tally->evictions;
    result->failed_allocations += tally->failed_allocations;
    result->recomputed_tokens += tally->recomputed_tokens;
    result->adapter_loads += tally->adapter_loads;
    result->accepted_draft_tokens += tally->accepted_draft_tokens;
    result->rejected_draft_tokens += tally->rejected_draft_tokens;
    result->peak_waiting = MAX(result->peak_waiting, tally->peak_waiting);
    result->peak_running = MAX(result->peak_running, tally->peak_running);
    result->forecasts += tally->forecasts;
    result->forecast_error_blocks += tally->forecast_error_blocks;
    result->naive_error_blocks += tally->naive_error_blocks;
}

static double busy_ps(const Tally *tally)
{
    Wide sum = 0;
    for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        sum += tally->busy_ps[wait];
    }
    return (double)sum;
}

static void add_replicas(KvsimResult *result, const ServedReplica *replicas, double blocks)
{
    Tally sum = {0};
    double paid_ps = 0;
    for (int32_t i = 0; i < result->replica_count; i++) {
        const Tally *tally = &replicas[i].replica->tally;
        const double own_ps = (double)replicas[i].paid_ns * (double)PS_PER_NS;
        result->replicas[i] = (KvsimReplicaResult){
            .preemptions = tally->preemptions,
            .evictions = tally->evictions,
            .lowest_free_blocks = tally->lowest_free_blocks,
            .peak_waiting = tally->peak_waiting,
            .peak_running = tally->peak_running,
            .block_utilization = bounded_share((double)tally->active_block_ps, own_ps * blocks),
            .gpu_busy = bounded_share(busy_ps(tally), own_ps),
            .serving_s = ns_to_s(replicas[i].paid_ns),
        };
        add_counts(result, tally);
        paid_ps += own_ps;
        result->replica_seconds += ns_to_s(replicas[i].paid_ns);
        sum.active_block_ps += tally->active_block_ps;
        sum.reserved_block_ps += tally->reserved_block_ps;
        sum.idle_block_ns += tally->idle_block_ns;
        sum.peak_active_blocks = MAX(sum.peak_active_blocks, tally->peak_active_blocks);
        for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
            sum.busy_ps[wait] += tally->busy_ps[wait];
        }
    }
    result->block_utilization_mean = bounded_share((double)sum.active_block_ps, paid_ps * blocks);
    result->block_utilization_peak = (double)sum.peak_active_blocks / blocks;
    result->reserved_share = bounded_share((double)sum.reserved_block_ps, paid_ps * blocks);
    const double cached = bounded_share(sum.idle_block_ns * (double)PS_PER_NS, paid_ps * blocks);
    const double free_share = MAX(1 - result->block_utilization_mean - result->reserved_share, 0);
    result->cached_share = MIN(cached, free_share);
    result->gpu_busy = bounded_share(busy_ps(&sum), paid_ps);
    for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        result->wait_share[wait] = bounded_share((double)sum.busy_ps[wait], paid_ps);
    }
    const double forecasts = (double)result->forecasts;
    result->forecast_error_blocks = share_of(result->forecast_error_blocks, forecasts);
    result->naive_error_blocks = share_of(result->naive_error_blocks, forecasts);
}

static int64_t bytes_of(int64_t blocks, const TierLevel *level)
{
    return (int64_t)MIN((Wide)blocks * level->block_bytes, INT64_MAX);
}

static void add_tiers(KvsimResult *result, World *world, const TierLevel *level)
{
    KvsimTierResult *sum = &result->tiers[level->index];
    LinkTraffic traffic = {0};
    double busy_s = 0;
    for (size_t i = 0; i < world->tiers.count; i++) {
        Tier *tier = world->tiers.items[i];
        if (tier->level != level) {
            continue;
        }
        const TierTally *tally = &tier->tally;
        const LinkTraffic total = link_traffic(&tier->link, world->events.now_ns);
        traffic.reads += total.reads - tally->traffic_before.reads;
        traffic.writes += total.writes - tally->traffic_before.writes;
        busy_s += ns_to_s(total.busy_ns - tally->traffic_before.busy_ns);
        sum->peak_blocks = MAX(sum->peak_blocks, tally->peak_blocks);
        sum->hit_tokens += tally->hit_tokens;
        sum->declined_tokens += tally->declined_tokens;
        sum->dropped_blocks += tally->dropped_blocks;
        sum->evictions += tier->policy.pool.evictions - tally->evictions_before;
        sum->wait_s += tally->wait_ns / (double)NS_PER_S;
    }
    sum->capacity_blocks = level->blocks;
    sum->read_bytes = bytes_of(traffic.reads, level);
    sum->written_bytes = bytes_of(traffic.writes, level);
    sum->operations = traffic.reads + traffic.writes;
    sum->busy = bounded_share(busy_s, level->config->fleet_wide ? result->duration_s
                                                                : result->replica_seconds);
    result->sees_future |= level->policy.sees_future;
}

typedef struct {
    KvsimResult result;
    KvsimClassResult classes[MOST_PRIORITY_CLASSES];
    KvsimReplicaResult replicas[];
} WholeResult;

KvsimResult *result_build(World *world, const ServedReplica *replicas, int32_t count,
                          int64_t final_backlog)
{
    const size_t bytes = sizeof(WholeResult) + (size_t)count * sizeof(KvsimReplicaResult);
    WholeResult *draft = arena_alloc(world->arena, 1, bytes);
    KvsimResult *result = &draft->result;
    result->replicas = draft->replicas;
    result->replica_count = count;
    result->classes = draft->classes;
    result->final_backlog = final_backlog;
    result->sees_future = world->policy.sees_future;
    for (int32_t i = 0; i < count; i++) {
        replica_close_tally(replicas[i].replica);
    }
    add_replicas(result, replicas, (double)world->config.engine.kv_blocks);
    recorder_summarize(&world->recorder, result);
    for (int32_t level = 0; level < world->level_count; level++) {
        add_tiers(result, world, &world->levels[level]);
    }

    WholeResult *whole = malloc(bytes);
    if (whole == NULL) {
        arena_out_of_memory(world->arena);
    }
    memcpy(whole, draft, bytes);
    whole->result.replicas = whole->replicas;
    whole->result.classes = whole->classes;
    return &whole->result;
}

void kvsim_result_free(KvsimResult *result)
{
    free(result);
}
