#include <math.h>

#include "sim/engine/transfer.h"
#include "sim/fleet/fleet.h"

/* How long vLLM 0.19 keeps unread blocks, and how long SGLang waits for the other side. */
#define VLLM_LEASE_NS (480 * NS_PER_S)
#define SGLANG_WAIT_NS (300 * NS_PER_S)

/* Above any request's row, so that a handoff comes after the arrivals of its instant. */
#define FIRST_EVENT_INDEX (INT64_C(1) << 55)

struct Handoff {
    Fleet *fleet;
    Request *request; /* NULL once its attempt has ended */
    Member *prefiller, *decoder;
    Member *awaiting; /* the one that has not had its job yet, or NULL */
    Link link;        /* among those that it awaits */
    Event next, deadline;
    bool is_routed;         /* the prefiller's router counts it */
    bool is_counted;        /* the prefiller's `in_flight` does */
    bool is_on_prefiller;   /* its job is */
    int32_t prefill_tokens; /* its part of that gauge of the prefiller's router */
    int32_t chunk_tokens;   /* computed so far */
    int64_t blocks, sent_blocks;
    KvsimEnd end; /* of a prefill that was rejected */
    int64_t back_off_ns;
    Job job; /* last: the policy's notes follow it */
};

static Handoff *handoff_of(Job *job)
{
    return OWNER_OF(job, Handoff, job);
}

static bool decoder_allocates_first(const Handoff *handoff)
{
    return handoff->decoder->group->engines->scheduler->decoder_allocates_first;
}

static void schedule(Handoff *handoff, void (*fire)(Event *event), int64_t time_ns, Phase phase)
{
    Fleet *fleet = handoff->fleet;
    handoff->next.fire = fire;
    events_set(&fleet->world.events, &handoff->next,
               event_key(time_ns, phase, FIRST_EVENT_INDEX + fleet->handoffs.serial++));
}

static void schedule_now(Handoff *handoff, void (*fire)(Event *event))
{
    schedule(handoff, fire, fleet_now(handoff->fleet), PHASE_ARRIVAL);
}

/* ---- Ending ---- */

static void stop_awaiting(Handoff *handoff)
{
    if (handoff->awaiting != NULL) {
        list_remove(&handoff->awaiting->awaited, &handoff->link);
        handoff->awaiting = NULL;
    }
}

/* What the prefiller has done so far becomes the request's. */
static void leave_router(Handoff *handoff)
{
    Request *request = handoff->request;
    if (!handoff->is_routed) {
        return;
    }
    handoff->is_routed = false;
    routing_ended(handoff->prefiller, request, handoff->prefill_tokens);
    request->job.first_hit = handoff->job.first_hit;
    request->job.scheduled_ns = handoff->job.scheduled_ns;
    request->earlier_preemptions += handoff->job.view.preemptions;
}

static void stop_counting(Handoff *handoff)
{
    if (handoff->is_counted) {
        handoff->is_counted = false;
        member_remove_request(handoff->prefiller);
    }
}

static void free_if_done(Handoff *handoff)
{
    if (handoff->request == NULL && !handoff->is_on_prefiller) {
        events_cancel(&handoff->fleet->world.events, &handoff->next);
        path_drop(handoff->job.path);
        slab_give(&handoff->fleet->handoffs.slab, handoff);
    }
}

static void cancel_prefill(Handoff *handoff)
{
    replica_cancel(handoff->prefiller->replica, &handoff->job);
    handoff->is_on_prefiller = false;
    stop_counting(handoff);
}

static void cancel_fires(Event *event)
{
    Handoff *handoff = OWNER_OF(event, Handoff, next);
    cancel_prefill(handoff);
    free_if_done(handoff);
}

/* The request may be ending in the middle of a step, so the prefiller hears through an event. */
void handoff_finish(Request *request)
{
    Handoff *handoff = request->handoff;
    Events *events = &request->fleet->world.events;
    leave_router(handoff);
    stop_awaiting(handoff);
    events_cancel(events, &handoff->next);
    events_cancel(events, &handoff->deadline);
    request->handoff = NULL;
    handoff->request = NULL;
    if (!handoff->is_on_prefiller) {
        stop_counting(handoff);
        free_if_done(handoff);
    } else if (handoff->job.state != JOB_READ) {
        schedule_now(handoff, cancel_fires);
    }
}

static void rejection_fires(Event *event)
{
    const Handoff *handoff = OWNER_OF(event, Handoff, next);
    attempt_abandon(handoff->request, handoff->end, handoff->back_off_ns);
}

void handoff_prefill_ended(Job *job, KvsimEnd end, int64_t back_off_ns)
{
    Handoff *handoff = handoff_of(job);
    handoff->is_on_prefiller = false;
    stop_counting(handoff);
    if (handoff->request != NULL && end != KVSIM_COMPLETED) {
        handoff->end = end;
        handoff->back_off_ns = back_off_ns;
        schedule_now(handoff, rejection_fires);
    }
    free_if_done(handoff);
}

void handoff_displace_prefill(Job *job)
{
    Handoff *handoff = handoff_of(job);
    const bool was_read = job->state == JOB_READ;
    cancel_prefill(handoff);
    if (handoff->request != NULL && !was_read) {
        attempt_displace(handoff->request);
    } else {
        free_if_done(handoff);
    }
}

void handoffs_displace_awaited(Member *member)
{
    while (member->awaited.first != NULL) {
        attempt_displace(OWNER_OF(member->awaited.first, Handoff, link)->request);
    }
}

static void deadline_fires(Event *event)
{
    attempt_abandon(OWNER_OF(event, Handoff, deadline)->request, KVSIM_TIMED_OUT, 0);
}

static void set_deadline(Handoff *handoff, int64_t wait_ns)
{
    Fleet *fleet = handoff->fleet;
    handoff->deadline.fire = deadline_fires;
    events_set(&fleet->world.events, &handoff->deadline,
               event_key(fleet_now(fleet) + wait_ns, PHASE_TIMER,
                         FIRST_EVENT_INDEX + fleet->handoffs.serial++));
}

/* ---- The copy ---- */

/* Returns when the link has carried the bytes, after those that it was given before. */
static int64_t occupy_link(Member *member, double bytes, double bytes_per_s)
{
    const int64_t now_ns = fleet_now(member->fleet);
    if (bytes_per_s == 0) {
        return now_ns;
    }
    const double time_ns = ceil(bytes / bytes_per_s * (double)NS_PER_S);
    const int64_t start_ns = MAX(member->link_free_ns, now_ns);
    member->link_free_ns =
        start_ns + (int64_t)MIN(time_ns, (double)(KVSIM_MAX_TIME_NS + 1 - start_ns));
    member->link_busy_ns += member->link_free_ns - start_ns;
    return member->link_free_ns;
}

/* Sends on to this many of its blocks, and returns when they have all arrived. */
static int64_t send_blocks(Handoff *handoff, int64_t until_blocks)
{
    Fleet *fleet = handoff->fleet;
    const KvsimConfig *config = &fleet->world.config;
    const KvsimKvTransfer *transfer = &config->kv_transfer;
    const int64_t blocks = until_blocks - handoff->sent_blocks;
    const Wide bytes = (Wide)blocks * (transfer->block_bytes > 0 ? transfer->block_bytes
                                                                 : config->engine.block_bytes);
    handoff->sent_blocks = until_blocks;
    if (!handoff->job.warmup) {
        fleet->handoffs.copied_blocks += blocks;
        fleet->handoffs.copied_bytes =
            (int64_t)MIN(fleet->handoffs.copied_bytes + bytes, INT64_MAX);
    }
    const int64_t sent_ns =
        occupy_link(handoff->prefiller, (double)bytes, transfer->send_bytes_per_s);
    const int64_t received_ns =
        occupy_link(handoff->decoder, (double)bytes, transfer->receive_bytes_per_s);
    return MAX(MAX(sent_ns, received_ns) + transfer->time_ns, fleet_now(fleet) + 1);
}

static void copy_end_fires(Event *event)
{
    Handoff *handoff = OWNER_OF(event, Handoff, next);
    events_cancel(&handoff->fleet->world.events, &handoff->deadline);
    handoff->request->stages.copy_end_ns = fleet_now(handoff->fleet);
    stop_counting(handoff);
    transfer_was_read(handoff->prefiller->replica, &handoff->job);
}

static int64_t send_rest(Handoff *handoff)
{
    const int64_t end_ns = send_blocks(handoff, handoff->blocks);
    handoff->fleet->handoffs.copies += !handoff->job.warmup;
    schedule(handoff, copy_end_fires, end_ns, PHASE_TIMER);
    return end_ns;
}

/* ---- From one side to the other ---- */

static void submit_prefill(Handoff *handoff)
{
    handoff->is_on_prefiller = true;
    replica_submit(handoff->prefiller->replica, &handoff->job);
}

static void second_side_fires(Event *event)
{
    Handoff *handoff = OWNER_OF(event, Handoff, next);
    stop_awaiting(handoff);
    if (decoder_allocates_first(handoff)) {
        submit_prefill(handoff);
    } else {
        replica_submit(handoff->decoder->replica, &handoff->request->job);
    }
}

static void last_chunk_fires(Event *event)
{
    Handoff *handoff = OWNER_OF(event, Handoff, next);
    transfer_ends_at(handoff->decoder->replica, &handoff->request->job, send_rest(handoff));
}

static void chunk_prefilled(World *world, Job *job, int32_t tokens)
{
    Handoff *handoff = handoff_of(job);
    Request *request = handoff->request;
    if (request == NULL) {
        return;
    }
    if (job->state != JOB_EXPORTED) {
        const int32_t prompt_tokens = job->view.prompt_tokens;
        handoff->chunk_tokens = MIN(handoff->chunk_tokens + tokens, prompt_tokens);
        const int64_t done =
            MIN(job->view.cached_tokens + handoff->chunk_tokens, prompt_tokens - 1);
        if (decoder_allocates_first(handoff)) {
            send_blocks(handoff, (int64_t)((Wide)handoff->blocks * done / prompt_tokens));
        }
        return;
    }
    request->stages.prefilled_ns = world->events.now_ns;
    routing_first_token(handoff->prefiller, request, &handoff->prefill_tokens);
    leave_router(handoff);
    schedule_now(handoff, decoder_allocates_first(handoff) ? last_chunk_fires : second_side_fires);
    if (world->config.vllm_0_19 && world->config.scheduler == KVSIM_SCHEDULER_VLLM) {
        set_deadline(handoff, VLLM_LEASE_NS);
    }
}

static int64_t copy_allocated(World *world, Job *job, int64_t blocks)
{
    Request *request = request_of(job);
    Handoff *handoff = request->handoff;
    request->stages.copy_start_ns = world->events.now_ns;
    handoff->blocks = blocks;
    if (!decoder_allocates_first(handoff)) {
        return send_rest(handoff);
    }
    schedule_now(handoff, second_side_fires);
    set_deadline(handoff, SGLANG_WAIT_NS);
    return KVSIM_NEVER;
}

bool handoff_reached_decoder(const Handoff *handoff)
{
    return handoff->awaiting != handoff->decoder;
}

/* A prefiller serves a request for one token. */
static void init_jobs(Handoff *handoff, Job *decode)
{
    Job *prefill = &handoff->job;
    decode->stage = STAGE_COPY;
    decode->brought_tokens =
        transfer_prompt_tokens(handoff->decoder->group->engines, decode->view.prompt_tokens);
    *prefill = *decode;
    prefill->path = path_share(decode->path);
    prefill->output_tokens = prefill->view.max_tokens = 1;
    prefill->view.prompt_tokens = decode->brought_tokens;
    job_reset(prefill, handoff->fleet->world.note_bytes);
    prefill->stage = STAGE_PREFILL;
}

void handoff_start(Request *request, Member *prefiller, Member *decoder)
{
    Fleet *fleet = request->fleet;
    Handoff *handoff = request->handoff = slab_take(&fleet->handoffs.slab);
    memset(handoff, 0, offsetof(Handoff, job));
    handoff->fleet = fleet;
    handoff->request = request;
    handoff->prefiller = prefiller;
    handoff->decoder = decoder;
    handoff->is_routed = handoff->is_counted = true;
    init_jobs(handoff, &request->job);
    request->stages.prefill_replica = prefiller->number;
    routing_sent(prefiller, request, &handoff->prefill_tokens);
    prefiller->in_flight++;
    handoff->awaiting = decoder_allocates_first(handoff) ? prefiller : decoder;
    list_append(&handoff->awaiting->awaited, &handoff->link);
    if (decoder_allocates_first(handoff)) {
        set_deadline(handoff, SGLANG_WAIT_NS);
        replica_submit(decoder->replica, &request->job);
    } else {
        submit_prefill(handoff);
    }
}

/* With no prefiller to be had, vLLM's routers let the decoder do it all. */
bool handoff_is_wanted(const Request *request, const Member *decoder)
{
    const Fleet *fleet = request->fleet;
    const KvsimLocalPrefill *local = &fleet->world.config.local_prefill;
    const int32_t prompt_tokens = request->job.view.prompt_tokens;
    if (prompt_tokens < local->below_prompt_tokens ||
        (fleet->groups[1].serving.count == 0 &&
         fleet->world.config.scheduler == KVSIM_SCHEDULER_VLLM)) {
        return false;
    }
    if (local->below_uncached_tokens == 0 && local->below_uncached_share == 0) {
        return true;
    }
    const int32_t uncached = prompt_tokens - routing_expected_hit_tokens(decoder, request);
    return (local->below_uncached_tokens > 0 && uncached >= local->below_uncached_tokens) ||
           (local->below_uncached_share > 0 &&
            uncached >= local->below_uncached_share * prompt_tokens);
}

void handoffs_init(Fleet *fleet)
{
    World *world = &fleet->world;
    fleet->handoffs.slab = slab_of(world->arena, sizeof(Handoff) + world->note_bytes);
    world->chunk_prefilled = chunk_prefilled;
    world->copy_allocated = copy_allocated;
}

static bool is_on(const Fleet *fleet)
{
    return fleet->world.group_count > 1;
}

const FleetFeature feature_disaggregation = {.is_on = is_on};
