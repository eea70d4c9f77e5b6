#include "analysis/common/caveats.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/common/active_time.h"
#include "analysis/common/request_times.h"
#include "analysis/common/units.h"
#include "sim/base/numbers.h"

/* A replica is singled out if it has this many times the others' mean preemptions, and no few. */
#define HOT_REPLICA_RATIO 10
#define HOT_REPLICA_PREEMPTIONS 10
/* Leaving out this share of the requests can hide all of a p99. */
#define NOTABLE_LOST_SHARE 0.01

/* A run settles if it lasts this many mean latencies. A closed loop needs more, as all its clients
 * start at once, and that first wave must stay well inside the tail that a p95 allows. */
#define SETTLED_LATENCIES 20
#define SETTLED_REQUESTS_PER_CLIENT 100

/* Traffic starts cold if its second half hits this many times what the whole does, or misses this
 * share of what the whole does, and the difference is worth a mention. */
#define COLD_HIT_RATIO 1.07
#define COLD_MISS_RATIO 0.8
#define NOTABLE_HIT_RATE_GAIN 0.01

/* The end of a run cuts off the long conversations unless it lasts this many times their spread. */
#define SETTLED_DURATION_SPREADS 4

void caveats_of_method(Notes *notes, const char *policy, const KvsimResult *result)
{
    if (result->sees_future) {
        policy_note_sees_future(notes, policy);
    }
    if (!result->exact_percentiles) {
        notes_add(notes, "Past a million requests, percentiles come from a sketch, within 0.5%%.");
    }
}

void caveats_of_losses(Notes *notes, const char *policy, const KvsimResult *result)
{
    const int64_t offered = result->requests.offered;
    const int64_t lost = offered - result->requests.completed;
    if (share_of((double)lost, (double)offered) >= NOTABLE_LOST_SHARE) {
        notes_add(notes,
                  "Under %s, %" PRId64 " of the %" PRId64 " requests did not complete. The "
                  "percentiles leave them out, so losing requests can look like a gain.",
                  policy, lost, offered);
    }
}

static void note_hot_replica(Notes *notes, const char *policy, const KvsimResult *result)
{
    int32_t worst = 0;
    for (int32_t i = 1; i < result->replica_count; i++) {
        worst = result->replicas[i].preemptions > result->replicas[worst].preemptions ? i : worst;
    }
    const int64_t others = result->replica_count - 1;
    const int64_t own = others > 0 ? result->replicas[worst].preemptions : 0;
    if (own >= HOT_REPLICA_PREEMPTIONS &&
        own * others >= HOT_REPLICA_RATIO * (result->preemptions - own)) {
        notes_add(notes,
                  "Under %s, replica %d alone had %" PRId64 " of the %" PRId64 " preemptions.",
                  policy, worst, own, result->preemptions);
    }
}

void caveats_of_fleet(Notes *notes, const char *policy, const KvsimResult *result)
{
    note_hot_replica(notes, policy, result);
    if (result->fleet.sessionless >= MAX(result->requests.offered, 1)) {
        notes_warn(notes, "These requests name no session, so the session router took turns "
                          "as round-robin does; prefix-aware follows their prompts instead.");
    }
    if (result->fleet.missed_events > 0) {
        notes_warn(notes, "A --replica-event had no effect: it came after the last request "
                          "had ended, or its replica was not there.");
    }
}

void caveats_of_scheduler(Notes *notes, const KvsimConfig *config, const KvsimResult *result)
{
    if (config->scheduler != KVSIM_SCHEDULER_VLLM || !config->engine.async_scheduling) {
        return;
    }
    if (!config->vllm_0_19 && result->group_count > 1 && result->groups[0].preemptions > 0) {
        notes_warn(notes, "The decoders preempt. Under async scheduling, vLLM's decoders free a "
                          "victim's blocks a step later than here, so expect more preemptions.");
    }
    if (config->vllm_0_19 && config->pipeline_parallel_size > 1) {
        notes_warn(notes, "This vLLM's pipeline can form other batches under async scheduling "
                          "than kvsim does. --no-async-scheduling is modelled exactly.");
    }
}

void caveats_of_idle_time(Notes *notes, const KvsimResult *result)
{
    if (result->idle_s > 0) {
        notes_add(notes,
                  "No request was in flight for %s, in gaps far longer than the traffic's usual "
                  "ones. The verdict is over the other %s.",
                  show_time(notes->arena, result->idle_s),
                  show_time(notes->arena, active_time_s(result)));
    }
}

void caveats_of_sessions(Notes *notes, const Plan *plan, const KvsimResult *result)
{
    const KvsimDistribution *duration_s = &result->sessions.duration_s;
    if (traffic_facts(plan->traffic)->sessions > 0 &&
        (duration_s->count == 0 ||
         result->duration_s < SETTLED_DURATION_SPREADS * (duration_s->p95 - duration_s->p50))) {
        notes_warn(notes,
                   "The %s that were measured are too short for the long conversations to end, so "
                   "the durations are too low. --loop N measures for N times as long.",
                   show_time(notes->arena, result->duration_s));
    }
}

bool traffic_starts_cold(const LruCurve *lru)
{
    const double whole = lru_curve_ceiling(lru);
    const double late = lru->late_ceiling;
    return late >= whole + NOTABLE_HIT_RATE_GAIN &&
           (late > COLD_HIT_RATIO * whole || 1 - late < COLD_MISS_RATIO * (1 - whole));
}

void caveats_of_cold_start(Notes *notes, const LruCurve *lru)
{
    if (traffic_starts_cold(lru)) {
        notes_warn(notes,
                   "The traffic is too short for its reuse to settle: a cache with no limit hits "
                   "%s of all the prompt tokens, but %s in the second half. A longer run would hit "
                   "more, and need a larger cache. --warmup leaves the cold start out.",
                   show_share(notes->arena, lru_curve_ceiling(lru)),
                   show_share(notes->arena, lru->late_ceiling));
    }
}

static double length_in_latencies(const KvsimResult *result)
{
    return share_of(active_time_s(result), result->latency_s.mean);
}

/* Infinite unless the clients all start at once, with no warm-up to leave that out. */
static double requests_per_client(const Plan *plan, const KvsimResult *result)
{
    const TrafficFacts *traffic = traffic_facts(plan->traffic);
    const double clients = (double)traffic->clients;
    const bool is_warm = traffic->sessions > 0 || scenario_number(plan->scenario, "warmup") > 0 ||
                         scenario_number(plan->scenario, "warmup-requests") >= clients;
    return clients > 1 && !is_warm ? (double)result->requests.offered / clients : INFINITY;
}

bool replay_is_too_short(const Plan *plan, const KvsimResult *result)
{
    /* One batch, which lasts as long as its slowest request, is not meant to settle. */
    const bool is_one_batch = traffic_facts(plan->traffic)->clients == 0 &&
                              active_time_s(result) <= result->latency_s.max * (1 + 1e-9);
    return requests_per_client(plan, result) < SETTLED_REQUESTS_PER_CLIENT ||
           (!is_one_batch && length_in_latencies(result) < SETTLED_LATENCIES);
}

static void warn_of_short_run(Notes *notes, const Plan *plan, const KvsimResult *result)
{
    if (requests_per_client(plan, result) < SETTLED_REQUESTS_PER_CLIENT) {
        notes_warn(notes,
                   "The run is too short to settle: the clients start at once and make %s requests "
                   "each, and that first wave sets the tail until they make about %d. Replay more "
                   "requests.",
                   show_number(notes->arena, requests_per_client(plan, result)),
                   SETTLED_REQUESTS_PER_CLIENT);
    } else if (replay_is_too_short(plan, result)) {
        notes_warn(notes,
                   "The run is too short to settle: it lasts %s times the mean latency, and a "
                   "queue needs about %d to build up. Replay more requests.",
                   show_number(notes->arena, length_in_latencies(result)), SETTLED_LATENCIES);
    }
}

static void note_judged_ttft(Notes *notes, const Plan *plan, const KvsimResult *result)
{
    const double front_end_s = result->client_ttft_s.mean - result->ttft_s.mean;
    for (size_t i = 0; i < plan->slos.count && front_end_s > 0; i++) {
        const RequestTime time = request_time_of(&plan->slos.items[i]);
        if (time == TIME_TTFT) {
            notes_add(notes,
                      "The SLO judged TTFT at the engine. A client waits about %s more, which an "
                      "SLO on client_ttft_s counts.",
                      show_time(notes->arena, front_end_s));
        } else if (time == TIME_CLIENT_TTFT) {
            notes_add(notes, "The SLO judged TTFT at the client, with about %s outside the engine.",
                      show_time(notes->arena, front_end_s));
        }
    }
}

void caveats_of_answer(Notes *notes, const Plan *plan, const KvsimResult *result)
{
    warn_of_short_run(notes, plan, result);
    caveats_of_scheduler(notes, &plan->config, result);
    caveats_of_sessions(notes, plan, result);
    note_judged_ttft(notes, plan, result);
    caveats_of_cost(notes, plan);
}

void caveats_of_cost(Notes *notes, const Plan *plan)
{
    if (scenario_has(plan->scenario, "gpu-price")) {
        notes_add(notes, "Costs are in dollars, at %s for a GPU-hour with its host, busy or not%s.",
                  show_money(notes->arena, scenario_number(plan->scenario, "gpu-price")),
                  plan->config.tier_count > 0 ? ", and the tiers at their own prices" : "");
    }
}
