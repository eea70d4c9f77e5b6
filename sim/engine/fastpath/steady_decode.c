#include "sim/engine/fastpath/steady_decode.h"

void cruise_init(Replica *replica)
{
    Cruise *cruise = &replica->cruise;
    const int32_t block_size = replica->engine->block_size;
    cruise->from_free = ARENA_ARRAY(replica->arena, int32_t, 2 * block_size);
    cruise->from_reserve = cruise->from_free + block_size;
}

/* `reserved` is fixed for the whole cruise: a job lands before its reservation runs out. */
static void count_job(Cruise *cruise, const Job *job, bool reserved, int32_t sign)
{
    cruise->jobs += sign;
    cruise->measured_jobs += job->warmup ? 0 : sign;
    cruise->context_tokens += (int64_t)sign * job->view.computed_tokens;
    cruise->reserved_jobs += reserved ? sign : 0;
    cruise->from_free[job->cruise_slot] += sign;
}

/* The batches that the job can be in unvisited. Its last token must come from an entry: under async
 * scheduling it gets one when it lands, while that token is in flight. */
static int64_t steps_to_cruise(const Replica *replica, const Job *job)
{
    const KvsimEngine *engine = replica->engine;
    const KvsimJob *view = &job->view;
    const int64_t steps = job->output_tokens - view->generated_tokens - 1;
    if (view->reserved_blocks == 0) {
        return steps;
    }
    const int64_t blocks = view->held_blocks + view->reserved_blocks - engine->state_blocks;
    return MIN(steps, blocks * engine->block_size - view->computed_tokens);
}

void cruise_join(Replica *replica, Job *job)
{
    const KvsimEngine *engine = replica->engine;
    const int64_t steps = steps_to_cruise(replica, job);
    if (steps <= 0 || replica->world->config.plain_walk || engine->num_speculative_tokens > 0 ||
        engine->lookahead_tokens > 0) {
        return;
    }
    if (engine->async_scheduling) {
        Entry *ahead = batch_entry(replica, replica->next, job);
        if (ahead == NULL) {
            return;
        }
        ahead->job = NULL;
    }
    Cruise *cruise = &replica->cruise;
    const int32_t block_size = engine->block_size;
    const bool reserved = job->view.reserved_blocks > 0;
    const int32_t steps_to_block = block_size - job->view.computed_tokens % block_size;
    job->cruise_slot = (cruise->slot + steps_to_block) % block_size + (reserved ? block_size : 0);
    job->cruise_scheduled = cruise->scheduled;
    job->cruise_emitted = cruise->emitted;
    job->state = JOB_CRUISING;
    list_remove(&replica->walked, &job->second);
    count_job(cruise, job, reserved, 1);
    heap_set(replica->arena, &cruise->landings, &job->heap,
             (HeapKey){cruise->scheduled + steps, job->admitted_order});
}

static bool draws_on_reserve(const Replica *replica, const Job *job)
{
    return job->cruise_slot >= replica->engine->block_size;
}

void cruise_refresh(Replica *replica, Job *job)
{
    if (job->state != JOB_CRUISING) {
        return;
    }
    const Cruise *cruise = &replica->cruise;
    const int32_t scheduled = (int32_t)(cruise->scheduled - job->cruise_scheduled);
    const int32_t emitted = (int32_t)(cruise->emitted - job->cruise_emitted);
    job->cruise_scheduled = cruise->scheduled;
    job->cruise_emitted = cruise->emitted;
    job->in_flight += scheduled - emitted;
    job->view.generated_tokens += emitted;
    job->view.computed_tokens += scheduled;
    const int64_t held = blocks_for(replica, job->view.computed_tokens);
    if (draws_on_reserve(replica, job)) {
        job->view.reserved_blocks -= held - job->view.held_blocks;
    }
    job->view.held_blocks = held;
}

static void leave(Replica *replica, Job *job)
{
    cruise_refresh(replica, job);
    count_job(&replica->cruise, job, draws_on_reserve(replica, job), -1);
    heap_remove(&replica->cruise.landings, &job->heap);
    job->state = JOB_WALKED;
    job->last_token = replica->clock;
}

static void land(Replica *replica, Job *job)
{
    leave(replica, job);
    if (job->in_flight > 0) {
        batch_append(replica, replica->current, (Entry){.job = job, .tokens = 1, .emits = true});
    }
}

static void insert_among_walked(Replica *replica, Job *job)
{
    Link *previous = replica->walked.last;
    while (previous != NULL &&
           OWNER_OF(previous, Job, second)->admitted_order > job->admitted_order) {
        previous = previous->previous;
    }
    list_insert_after(&replica->walked, previous, &job->second);
}

void cruise_drop(Replica *replica, Job *job)
{
    leave(replica, job);
    insert_among_walked(replica, job);
}

void cruise_land_next(Replica *replica)
{
    Job *job = OWNER_OF(replica->cruise.landings.items[0].link, Job, heap);
    land(replica, job);
    insert_among_walked(replica, job);
}

void cruise_land_all(Replica *replica)
{
    const Heap *landings = &replica->cruise.landings;
    if (landings->count == 0) {
        return;
    }
    while (landings->count > 0) { /* from the heap's end, where removal is free */
        land(replica, OWNER_OF(landings->items[landings->count - 1].link, Job, heap));
    }
    replica->walked = (List){0};
    for (Link *link = replica->running.first; link != NULL; link = link->next) {
        list_append(&replica->walked, &OWNER_OF(link, Job, place)->second);
    }
}
