#include "tests/reference/reference.h"

#include <string.h>

#include "tests/reference/reference_replica.h"

#define NEVER_NS INT64_MAX

enum {
    MAX_EVENTS = 10000000
};

typedef struct {
    PlainRun run;
    PlainReplica *replicas;
    int32_t replica_count;
    PlainRequest *requests;
    int32_t request_count;
    int64_t arrivals;
} PlainFleet;

static PlainFleet fleet_of(Arena *arena, const Trial *trial, TrialReplay *replay, Corners *corners)
{
    const PlainFleet fleet = {
        .run = {.arena = arena, .config = &trial->config, .corners = corners},
        .replicas = ARENA_ARRAY(arena, PlainReplica, trial->config.fleet.replicas),
        .replica_count = trial->config.fleet.replicas,
        .requests = ARENA_ARRAY(arena, PlainRequest, trial->count),
        .request_count = trial->count,
    };
    for (int32_t i = 0; i < fleet.replica_count; i++) {
        fleet.replicas[i].engine = &trial->config.engine;
        fleet.replicas[i].pool = reference_pool(arena, &trial->config, corners);
    }
    for (int32_t i = 0; i < trial->count; i++) {
        fleet.requests[i].row = &trial->requests[i];
        fleet.requests[i].outcome = &replay->outcomes[i];
    }
    return fleet;
}

static int64_t arrival_ns(const PlainRequest *request)
{
    if (request->arrived) {
        return NEVER_NS;
    }
    if (!request->row->follows) {
        return request->row->arrival_ns;
    }
    const PlainRequest *leader = request - 1;
    return leader->ended ? leader->outcome->finish_ns + request->row->think_ns : NEVER_NS;
}

static int64_t step_end_ns(const PlainReplica *replica)
{
    return replica->batch_count > 0 ? (int64_t)(replica->batches[0].end_ps / PS_PER_NS) : NEVER_NS;
}

static int64_t next_event_ns(const PlainFleet *fleet)
{
    int64_t next_ns = NEVER_NS;
    for (int32_t i = 0; i < fleet->replica_count; i++) {
        const PlainReplica *replica = &fleet->replicas[i];
        next_ns = MIN(next_ns, replica->wants_batch ? fleet->run.now_ns : step_end_ns(replica));
    }
    for (int32_t i = 0; i < fleet->request_count; i++) {
        next_ns = MIN(next_ns, arrival_ns(&fleet->requests[i]));
    }
    return next_ns;
}

static PlainRequest *arriving_now(const PlainFleet *fleet, bool follows)
{
    for (int32_t i = 0; i < fleet->request_count; i++) {
        PlainRequest *request = &fleet->requests[i];
        if (request->row->follows == follows && arrival_ns(request) == fleet->run.now_ns) {
            return request;
        }
    }
    return NULL;
}

static void arrive(PlainFleet *fleet, PlainRequest *request)
{
    const KvsimRequest *row = request->row;
    const char *router = fleet->run.config->fleet.router;
    const bool recorded = router != NULL && strcmp(router, "recorded") == 0;
    request->arrived = true;
    request->arrival_order = fleet->arrivals++;
    *request->outcome = (KvsimOutcome){
        .id = row->id,
        .arrival_ns = fleet->run.now_ns,
        .scheduled_ns = -1,
        .first_token_ns = -1,
        .prompt_tokens = row->prompt_tokens,
        .replica =
            recorded ? row->replica : (int32_t)(request->arrival_order % fleet->replica_count),
        .priority = row->priority,
    };
    PlainReplica *replica = &fleet->replicas[request->outcome->replica];
    fleet->run.corners->times[CORNER_ARRIVAL_AT_STEP_END] +=
        replica->wants_batch && replica->running.count > 0;
    reference_replica_receive(replica, request);
}

/* Of the things due now, the first: outputs, then followers, then rows, then batches. */
static void handle_one_event(PlainFleet *fleet)
{
    for (int32_t i = 0; i < fleet->replica_count; i++) {
        if (step_end_ns(&fleet->replicas[i]) == fleet->run.now_ns) {
            reference_replica_end_step(&fleet->replicas[i]);
            return;
        }
    }
    PlainRequest *follower = arriving_now(fleet, true);
    PlainRequest *row = arriving_now(fleet, false);
    if (follower != NULL || row != NULL) {
        fleet->run.corners->times[CORNER_FOLLOWER_TIE] += follower != NULL && row != NULL;
        arrive(fleet, follower != NULL ? follower : row);
        return;
    }
    for (int32_t i = 0; i < fleet->replica_count; i++) {
        if (fleet->replicas[i].wants_batch) {
            reference_replica_schedule(&fleet->replicas[i]);
            return;
        }
    }
}

static bool all_ended(const PlainFleet *fleet)
{
    for (int32_t i = fleet->request_count - 1; i >= 0; i--) {
        if (!fleet->requests[i].ended) {
            return false;
        }
    }
    return true;
}

static void add_up(const PlainFleet *fleet, KvsimResult *totals)
{
    int64_t last_end_ns = 0;
    for (int32_t i = 0; i < fleet->request_count; i++) {
        const KvsimOutcome *outcome = fleet->requests[i].outcome;
        const bool completed = outcome->end == KVSIM_COMPLETED;
        last_end_ns = MAX(last_end_ns, outcome->finish_ns);
        totals->ends[outcome->end]++;
        totals->requests.offered++;
        totals->requests.completed += completed;
        totals->requests.rejected += !completed;
        totals->prompt_tokens += outcome->scheduled_ns >= 0 ? outcome->prompt_tokens : 0;
        totals->cached_tokens += outcome->cached_tokens;
        totals->output_tokens += completed ? outcome->output_tokens : 0;
    }
    for (int32_t i = 0; i < fleet->replica_count; i++) {
        totals->evictions += fleet->replicas[i].pool.evictions;
    }
    const double duration_ns = (double)(last_end_ns - fleet->requests[0].outcome->arrival_ns);
    const double pool_blocks = (double)fleet->run.config->engine.kv_blocks;
    totals->duration_s = duration_ns / (double)NS_PER_S;
    totals->prefix_hit_rate =
        share_of((double)totals->cached_tokens, (double)totals->prompt_tokens);
    totals->output_tokens_per_s = share_of((double)totals->output_tokens, totals->duration_s);
    totals->block_utilization_peak = (double)fleet->run.peak_blocks / pool_blocks;
    const double pool_block_ps = duration_ns * PS_PER_NS * pool_blocks * fleet->replica_count;
    const double utilization = share_of((double)fleet->run.held_block_ps, pool_block_ps);
    totals->block_utilization_mean = MIN(utilization, 1); /* the duration is rounded down */
    totals->itl_s.mean =
        share_of((double)fleet->run.token_gaps_ps, (double)totals->itl_s.count) / 1e12;
}

TrialReplay reference_replay(Arena *arena, const Trial *trial, Corners *corners)
{
    TrialReplay replay = {
        .outcomes = ARENA_ARRAY(arena, KvsimOutcome, trial->count),
        .count = trial->count,
        .result = ARENA_NEW(arena, KvsimResult),
    };
    PlainFleet fleet = fleet_of(arena, trial, &replay, corners);
    fleet.run.totals = replay.result;
    for (int32_t i = 0; i < fleet.replica_count; i++) {
        fleet.replicas[i].run = &fleet.run;
    }
    for (int32_t events = 0; !all_ended(&fleet); events++) {
        fleet.run.now_ns = next_event_ns(&fleet);
        if (fleet.run.now_ns == NEVER_NS || events == MAX_EVENTS) {
            return (TrialReplay){.failure = "the reference simulator is stuck"};
        }
        handle_one_event(&fleet);
    }
    add_up(&fleet, replay.result);
    return replay;
}
