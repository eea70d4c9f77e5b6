#include "sim/fleet/result.h"

#include <stdlib.h>

#include "sim/fleet/fleet.h"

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

static void add_counts(KvsimResult *result, const ReplicaTally *tally)
{
    result->steps += tally->steps;
    result->dummy_steps += tally->dummy_steps;
    result->preemptions += tally->preemptions;
    result->swaps += tally->swaps;
    result->evictions += tally->evictions;
    result->failed_allocations += tally->failed_allocations;
    result->recomputed_tokens += tally->recomputed_tokens;
    result->reprefilled_tokens += tally->reprefilled_tokens;
    result->adapter_loads += tally->adapter_loads;
    result->accepted_draft_tokens += tally->accepted_draft_tokens;
    result->rejected_draft_tokens += tally->rejected_draft_tokens;
    result->peak_waiting = MAX(result->peak_waiting, tally->peak_waiting);
    result->peak_running = MAX(result->peak_running, tally->peak_running);
    result->forecasts += tally->forecasts;
    result->forecast_error_blocks += tally->forecast_error_blocks;
    result->naive_error_blocks += tally->naive_error_blocks;
}

static double busy_ps(const ReplicaTally *tally)
{
    Wide sum = -tally->bubble_ps;
    for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        sum += tally->busy_ps[wait];
    }
    return (double)sum;
}

static KvsimReplicaResult replica_result(const Member *member)
{
    const ReplicaTally *tally = &member->replica->tally;
    const double paid_ps = (double)member_paid_ns(member) * (double)PS_PER_NS;
    const double blocks = (double)member->replica->engine->kv_blocks;
    return (KvsimReplicaResult){
        .preemptions = tally->preemptions,
        .evictions = tally->evictions,
        .lowest_free_blocks = tally->lowest_free_blocks,
        .peak_waiting = tally->peak_waiting,
        .peak_running = tally->peak_running,
        .block_utilization = bounded_share((double)tally->active_block_ps, paid_ps * blocks),
        .gpu_busy = bounded_share(busy_ps(tally), paid_ps),
        .serving_s = ns_to_s(member_paid_ns(member)),
        .role = member->group->engines->role,
    };
}

/* Sums over replicas, of what is counted over time. */
typedef struct {
    ReplicaTally tally;
    double paid_ps, paid_block_ps, link_busy_ps;
} TimeTotals;

static void add_group(KvsimResult *result, TimeTotals *totals, const MemberGroup *group)
{
    const double blocks = (double)group->engines->config.engine.kv_blocks;
    ReplicaTally *sum = &totals->tally;
    double paid_ps = 0;
    for (size_t i = 0; i < group->all.count; i++) {
        const Member *member = group->all.items[i];
        const ReplicaTally *tally = &member->replica->tally;
        add_counts(result, tally);
        paid_ps += (double)member_paid_ns(member) * (double)PS_PER_NS;
        result->replica_seconds += ns_to_s(member_paid_ns(member));
        result->block_utilization_peak =
            MAX(result->block_utilization_peak, (double)tally->peak_active_blocks / blocks);
        sum->active_block_ps += tally->active_block_ps;
        sum->reserved_block_ps += tally->reserved_block_ps;
        sum->idle_block_ns += tally->idle_block_ns;
        sum->bubble_ps += tally->bubble_ps;
        for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
            sum->busy_ps[wait] += tally->busy_ps[wait];
            sum->idle_ps[wait] += wait != KVSIM_WAIT_NONE ? tally->idle_ps[wait] : 0;
        }
        totals->link_busy_ps += (double)member->link_busy_ns * (double)PS_PER_NS;
    }
    totals->paid_ps += paid_ps;
    totals->paid_block_ps += paid_ps * blocks;
}

static void set_shares(KvsimResult *result, const TimeTotals *totals)
{
    const ReplicaTally *sum = &totals->tally;
    const double block_ps = totals->paid_block_ps;
    result->block_utilization_mean = bounded_share((double)sum->active_block_ps, block_ps);
    result->reserved_share = bounded_share((double)sum->reserved_block_ps, block_ps);
    const double cached = bounded_share(sum->idle_block_ns * (double)PS_PER_NS, block_ps);
    const double free_share = MAX(1 - result->block_utilization_mean - result->reserved_share, 0);
    result->cached_share = MIN(cached, free_share);
    result->gpu_busy = bounded_share(busy_ps(sum), totals->paid_ps);
    for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        result->wait_share[wait] =
            bounded_share((double)(sum->busy_ps[wait] + sum->idle_ps[wait]), totals->paid_ps);
    }
    const double forecasts = (double)result->forecasts;
    result->forecast_error_blocks = share_of(result->forecast_error_blocks, forecasts);
    result->naive_error_blocks = share_of(result->naive_error_blocks, forecasts);
}

static KvsimGroupResult group_result(const MemberGroup *group)
{
    KvsimResult alone = {0};
    TimeTotals totals = {0};
    add_group(&alone, &totals, group);
    set_shares(&alone, &totals);
    KvsimGroupResult result = {
        .role = group->engines->role,
        .peak_replicas = group->peak * group->engines->ranks,
        .kv_blocks = group->engines->config.engine.kv_blocks,
        .replica_seconds = alone.replica_seconds,
        .block_utilization_mean = alone.block_utilization_mean,
        .block_utilization_peak = alone.block_utilization_peak,
        .gpu_busy = alone.gpu_busy,
        .preemptions = alone.preemptions,
        .evictions = alone.evictions,
        .recomputed_tokens = alone.recomputed_tokens,
        .steps = alone.steps,
        .peak_waiting = alone.peak_waiting,
        .peak_running = alone.peak_running,
        .link_busy = bounded_share(totals.link_busy_ps, totals.paid_ps),
    };
    memcpy(result.wait_share, alone.wait_share, sizeof result.wait_share);
    return result;
}

static int64_t bytes_of(int64_t blocks, const TierLevel *level)
{
    return (int64_t)MIN((Wide)blocks * level->block_bytes, INT64_MAX);
}

/* A fleet-wide tier that both roles use counts as the decoders'. */
static void add_tiers(KvsimTierResult *sum, World *world, const TierLevel *level, double link_s)
{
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
        sum->evictions += tier->kv.pool.evictions - tally->evictions_before;
        sum->wait_s += tally->wait_ns / (double)NS_PER_S;
    }
    sum->capacity_blocks = level->blocks;
    sum->read_bytes = bytes_of(traffic.reads, level);
    sum->written_bytes = bytes_of(traffic.writes, level);
    sum->operations = traffic.reads + traffic.writes;
    sum->busy = bounded_share(busy_s, link_s);
}

static int64_t saturating_sum(int64_t a, int64_t b)
{
    return (int64_t)MIN((Wide)a + b, INT64_MAX);
}

/* A level is as large and as busy as in the role where it is more so. */
static void merge_tiers(KvsimTierResult *sum, const KvsimTierResult *part)
{
    sum->capacity_blocks = MAX(sum->capacity_blocks, part->capacity_blocks);
    sum->peak_blocks = MAX(sum->peak_blocks, part->peak_blocks);
    sum->busy = MAX(sum->busy, part->busy);
    sum->hit_tokens += part->hit_tokens;
    sum->declined_tokens += part->declined_tokens;
    sum->read_bytes = saturating_sum(sum->read_bytes, part->read_bytes);
    sum->written_bytes = saturating_sum(sum->written_bytes, part->written_bytes);
    sum->operations += part->operations;
    sum->evictions += part->evictions;
    sum->dropped_blocks += part->dropped_blocks;
    sum->wait_s += part->wait_s;
}

static void add_groups(KvsimResult *result, Fleet *fleet)
{
    FOR_EACH_GROUP (group, fleet) {
        const EngineGroup *engines = group->engines;
        KvsimGroupResult *own = &result->groups[result->group_count++];
        *own = group_result(group);
        result->sees_future |= engines->policy.sees_future;
        for (int32_t i = 0; i < engines->level_count; i++) {
            const TierLevel *level = &engines->levels[i];
            add_tiers(&own->tiers[level->index], &fleet->world, level,
                      level->config->fleet_wide ? result->duration_s : own->replica_seconds);
            merge_tiers(&result->tiers[level->index], &own->tiers[level->index]);
            result->sees_future |= level->policy.sees_future;
        }
    }
    result->disaggregation.copies = fleet->handoffs.copies;
    result->disaggregation.copied_blocks = fleet->handoffs.copied_blocks;
    result->disaggregation.copied_bytes = fleet->handoffs.copied_bytes;
}

typedef struct {
    KvsimResult result;
    KvsimClassResult classes[MAX_PRIORITY_CLASSES];
    KvsimReplicaResult replicas[];
} WholeResult;

KvsimResult *result_build(Fleet *fleet)
{
    World *world = &fleet->world;
    const int32_t count = (int32_t)fleet->members.count;
    const size_t bytes = sizeof(WholeResult) + (size_t)count * sizeof(KvsimReplicaResult);
    WholeResult *draft = arena_alloc(world->arena, 1, bytes);
    KvsimResult *result = &draft->result;
    result->replicas = draft->replicas;
    result->replica_count = count;
    result->classes = draft->classes;
    result->final_backlog = fleet->final_backlog;
    result->fleet = fleet->result;
    for (int32_t i = 0; i < count; i++) {
        replica_close_tally(fleet->members.items[i]->replica);
        result->replicas[i] = replica_result(fleet->members.items[i]);
    }
    TimeTotals totals = {0};
    FOR_EACH_GROUP (group, fleet) {
        add_group(result, &totals, group);
    }
    set_shares(result, &totals);
    recorder_summarize(&world->recorder, result);
    add_groups(result, fleet);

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
