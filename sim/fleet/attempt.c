/* One attempt at a request: its way in, its end, and what its client does next. */
#include <math.h>

#include "sim/fleet/fleet.h"

enum {
    MAX_BACK_OFF_DOUBLINGS = 5
};

/* ---- Ending ---- */

void attempt_describe(const Request *request, const World *world, KvsimEnd end,
                      KvsimOutcome *outcome)
{
    const Job *job = &request->job;
    *outcome = (KvsimOutcome){
        .front_end_ns = front_end_ns(&world->config, job->view.prompt_tokens),
        .id = job->view.id,
        .end = end,
        .arrival_ns = request->first_arrival_ns,
        .scheduled_ns = job->scheduled_ns,
        .first_token_ns = job->first_token_ns,
        .finish_ns = world->events.now_ns,
        .prompt_tokens = job->view.prompt_tokens,
        .output_tokens = job->view.generated_tokens,
        .cached_tokens = job->first_hit.tokens,
        .preemptions = request->earlier_preemptions + job->view.preemptions,
        .replica = request->replica,
        .first_replica = job->first_hit.replica,
        .priority = job->view.priority,
        .attempt = request->attempt,
        .will_retry = false, /* with a field left out, all would be cleared first, slowly */
        .warmup = job->warmup,
        .has_observed = request->has_observed,
        .observed = request->observed,
        .unusable_tokens = job->first_hit.unusable_tokens,
        .prefill_replica = request->stages.prefill_replica,
        .prefilled_ns = request->stages.prefilled_ns,
        .copy_start_ns = request->stages.copy_start_ns,
        .copy_end_ns = request->stages.copy_end_ns,
        .session = job->view.session,
        .session_continues =
            request->follower != NULL && request->follower->job.view.session == job->view.session,
    };
}

static void report(Fleet *fleet, const KvsimOutcome *outcome)
{
    World *world = &fleet->world;
    recorder_add(&world->recorder, outcome);
    fleet->sampler.taken_since_an_end = 0;
    const KvsimObserver *observer = &world->observer;
    if (observer->request_ended != NULL && !world->failed) {
        world->failed = !observer->request_ended(observer->context, outcome, world->error);
    }
}

/* The jitter is a hash, so that a client waits alike under every policy. */
static int64_t retry_delay_ns(const Request *request, int64_t back_off_ns)
{
    const KvsimClients *clients = &request->fleet->config->clients;
    const uint64_t draw = hash_chain(hash_chain(request->fleet->world.config.seed, request->row),
                                     (uint64_t)request->attempt);
    const double own_ns =
        ldexp((double)clients->back_off_ns, MIN(request->attempt, MAX_BACK_OFF_DOUBLINGS));
    const double delay_ns = (back_off_ns > 0 ? (double)back_off_ns : own_ns) *
                            (1 + clients->jitter * ldexp((double)draw, -64));
    return (int64_t)MAX(MIN(delay_ns, (double)KVSIM_MAX_TIME_NS), 1);
}

static void conclude(Request *request, KvsimEnd end, int64_t back_off_ns)
{
    Fleet *fleet = request->fleet;
    const bool may_pass = end == KVSIM_REFUSED || end == KVSIM_TIMED_OUT || end == KVSIM_NO_REPLICA;
    KvsimOutcome outcome;
    attempt_describe(request, &fleet->world, end, &outcome);
    outcome.will_retry = may_pass && request->attempt < fleet->config->clients.retries;
    report(fleet, &outcome);
    if (!outcome.will_retry) {
        intake_retire(fleet, request);
        return;
    }
    attempt_schedule(request, fleet_now(fleet) + retry_delay_ns(request, back_off_ns));
    request->state = REQUEST_BACKING_OFF;
    request->attempt++;
    request->earlier_preemptions = 0;
    fleet->backing_off++;
}

static void refuse(Request *request, Refusal refusal)
{
    request->fleet->result.refusals[refusal.cause] += !request->job.warmup;
    conclude(request, KVSIM_REFUSED, refusal.back_off_ns);
}

static Member *member_of(const Request *request)
{
    return request->fleet->members.items[request->replica];
}

static void leave_replica(Request *request)
{
    Fleet *fleet = request->fleet;
    events_cancel(&fleet->world.events, &request->event);
    fleet->in_flight--;
    if (request->handoff != NULL) {
        handoff_finish(request);
    }
    routing_ended(member_of(request), request, request->prefill_tokens);
    member_remove_request(member_of(request));
}

void attempt_first_token(World *world, Job *job)
{
    (void)world;
    Request *request = request_of(job);
    routing_first_token(member_of(request), request, &request->prefill_tokens);
}

static void conclude_sent(Request *request, KvsimEnd end, int64_t back_off_ns)
{
    leave_replica(request);
    if (end == KVSIM_REFUSED) {
        refuse(request, (Refusal){KVSIM_REFUSED_POLICY, back_off_ns});
    } else {
        conclude(request, end, 0);
    }
}

void attempt_job_ended(World *world, Job *job, KvsimEnd end, int64_t back_off_ns)
{
    (void)world;
    if (job->stage == STAGE_PREFILL) {
        handoff_prefill_ended(job, end, back_off_ns);
    } else {
        conclude_sent(request_of(job), end, back_off_ns);
    }
}

void attempt_ended_apart(Fleet *fleet, const KvsimOutcome *outcome)
{
    fleet->open_requests--;
    fleet->in_flight--;
    fleet->members.items[outcome->replica]->in_flight--;
    fleet->result.refusals[KVSIM_REFUSED_POLICY] +=
        outcome->end == KVSIM_REFUSED && !outcome->warmup;
    report(fleet, outcome);
}

static void cancel_job(Request *request)
{
    if (request->handoff == NULL || handoff_reached_decoder(request->handoff)) {
        replica_cancel(member_of(request)->replica, &request->job);
    }
}

void attempt_abandon(Request *request, KvsimEnd end, int64_t back_off_ns)
{
    cancel_job(request);
    conclude_sent(request, end, back_off_ns);
}

static void timeout_fires(Event *event)
{
    attempt_abandon(OWNER_OF(event, Request, event), KVSIM_TIMED_OUT, 0);
}

void attempt_displace(Request *request)
{
    cancel_job(request);
    leave_replica(request);
    request->fleet->result.rerouted += !request->job.warmup;
    request->earlier_preemptions += request->job.view.preemptions;
    request->state = REQUEST_DISPLACED;
    request->fleet->displaced++;
    attempt_schedule(request, fleet_now(request->fleet));
}

/* ---- Arriving ---- */

/* `prefiller` may be NULL. */
static void send(Request *request, Member *member, Member *prefiller)
{
    Fleet *fleet = request->fleet;
    request->state = REQUEST_SENT;
    fleet->in_flight++;
    routing_sent(member, request, &request->prefill_tokens);
    member->in_flight++;
    const int64_t timeout_ns = fleet->config->clients.timeout_ns;
    if (timeout_ns > 0) {
        request->event.fire = timeout_fires;
        events_set(&fleet->world.events, &request->event,
                   event_key(request->job.view.arrival_ns + timeout_ns, PHASE_TIMER,
                             KVSIM_MAX_REPLICAS + request->row));
    }
    if (prefiller != NULL) {
        handoff_start(request, prefiller, member);
    } else {
        replica_submit(member->replica, &request->job);
    }
}

static void route(Request *request)
{
    Fleet *fleet = request->fleet;
    const bool checked = fleet->admission.has_limits && request->state != REQUEST_DISPLACED;
    Refusal refusal;
    if (checked && admission_fleet_refuses(fleet, request, &refusal)) {
        refuse(request, refusal);
        return;
    }
    if (fleet->groups[0].serving.count == 0) {
        conclude(request, KVSIM_NO_REPLICA, 0);
        return;
    }
    Member *member = routing_choose(&fleet->groups[0].routing, request);
    Member *prefiller = NULL;
    if (fleet->world.group_count > 1 && handoff_is_wanted(request, member)) {
        if (fleet->groups[1].serving.count == 0) {
            conclude(request, KVSIM_NO_REPLICA, 0);
            return;
        }
        prefiller = routing_choose(&fleet->groups[1].routing, request);
    }
    request->replica = member->number;
    if (checked && admission_replica_refuses(fleet, request, member, prefiller, &refusal)) {
        refuse(request, refusal);
        return;
    }
    send(request, member, prefiller);
}

/* While the replicas are apart, nothing stands between the router and the replica. */
static void dispatch(Request *request)
{
    Fleet *fleet = request->fleet;
    Member *member = routing_choose(&fleet->groups[0].routing, request);
    fleet->in_flight++;
    member->in_flight++;
    partitions_dispatch(fleet, member->number, request);
    request_free(&fleet->intake.requests, request);
}

static void arrival_fires(Event *event)
{
    Request *request = OWNER_OF(event, Request, event);
    Fleet *fleet = request->fleet;
    if (request->state == REQUEST_NEW) {
        if (fleet->intake.stopped) {
            return;
        }
        request->first_arrival_ns = fleet_now(fleet);
        fleet_note_arrival(fleet, request);
    }
    if (request->state != REQUEST_DISPLACED) {
        request->job.view.arrival_ns = fleet_now(fleet);
    }
    fleet->displaced -= request->state == REQUEST_DISPLACED;
    fleet->backing_off -= request->state == REQUEST_BACKING_OFF;
    sampler_wake(fleet);
    if (fleet->partitions != NULL) {
        dispatch(request);
        return;
    }
    request_begin_attempt(request, fleet->world.note_bytes);
    request->replica = -1;
    route(request);
}

void attempt_schedule(Request *request, int64_t time_ns)
{
    request->event.fire = arrival_fires;
    events_set(&request->fleet->world.events, &request->event,
               event_key(time_ns, PHASE_ARRIVAL, request->row));
}

static bool clients_react(const Fleet *fleet)
{
    return fleet->config->clients.retries > 0 || fleet->config->clients.timeout_ns > 0;
}

const FleetFeature feature_clients = {.is_on = clients_react};
