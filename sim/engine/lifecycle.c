/* A job's moves: into the queue, from there into the batch, back again, and off the replica. */
#include "sim/engine/fastpath/steady_decode.h"
#include "sim/engine/offload.h"
#include "sim/engine/transfer.h"

void job_rank(Replica *replica, Job *job)
{
    const ActiveComponent *component = policy_decider(&replica->policy, KVSIM_ORDER);
    const int64_t rank = component->chosen->component->order->rank(component->state, &job->view);
    job->queue_key = (HeapKey){rank, job->view.order};
}

void job_enqueue(Replica *replica, Job *job)
{
    job_rank(replica, job);
    if (job->view.preemptions > 0 && replica->group->scheduler->requeues_last) {
        job->queue_key.minor = ++replica->serial;
    }
    queue_add(&replica->queue, job);
    replica->waiting++;
    replica->waiting_blocks += blocks_for(replica, job_known_tokens(job));
    replica->queue_changed = true;
    tally_waiting(&replica->tally, replica->waiting);
}

void job_move_to_front(Replica *replica, Job *job)
{
    queue_remove(&replica->queue, job);
    job->queue_key = (HeapKey){INT64_MIN, ++replica->serial};
    queue_add(&replica->queue, job);
}

static void take_place_in_side_queue(Replica *replica, Job *job)
{
    if (!replica->engine->priority_scheduling) {
        job->queue_key = (HeapKey){INT64_MIN, -(INT64_MAX - ++replica->serial)};
    }
}

void job_skip(Replica *replica, Job *job)
{
    take_place_in_side_queue(replica, job);
    queue_add_skipped(&replica->queue, job);
}

void job_wait_aside(Replica *replica, Job *job, int64_t ready_ns, bool keeps_place)
{
    queue_remove(&replica->queue, job);
    job->state = JOB_LOADING;
    job->keeps_place = keeps_place;
    if (keeps_place) {
        take_place_in_side_queue(replica, job);
    }
    heap_set(replica->arena, &replica->loading, &job->heap, (HeapKey){ready_ns, job->view.order});
}

void finish_waits_aside(Replica *replica)
{
    while (replica->loading.count > 0 && replica->loading.items[0].key.major <= now_of(replica)) {
        Job *job = OWNER_OF(replica->loading.items[0].link, Job, heap);
        heap_remove(&replica->loading, &job->heap);
        if (!job->keeps_place) {
            take_place_in_side_queue(replica, job);
        }
        queue_add_skipped(&replica->queue, job);
    }
}

static void stop_waiting(Replica *replica, Job *job)
{
    if (job->state == JOB_LOADING) {
        heap_remove(&replica->loading, &job->heap);
    } else {
        queue_remove(&replica->queue, job);
    }
    holder_leave(replica, job);
    replica->waiting--;
    replica->waiting_blocks -= blocks_for(replica, job_known_tokens(job));
    job->loaded = false;
    if (job->wanted != NULL) {
        pool_unwant(pool_of(replica), job->wanted);
        job->wanted = NULL;
    }
    if (job->offloaded != NULL) {
        offload_unwant(replica, job);
    }
}

void job_start_running(Replica *replica, Job *job)
{
    stop_waiting(replica, job);
    job->state = JOB_STEPPED;
    job->view.running = true;
    job->admitted_order = ++replica->serial;
    list_append(&replica->running, &job->place);
    list_append(&replica->stepped, &job->second);
    replica->tally.peak_running = MAX(replica->tally.peak_running, replica->running.count);
}

/* Blocks that decoding filled enter the cache only now. */
void job_stop_running(Replica *replica, Job *job, bool publishes)
{
    list_remove(&replica->running, &job->place);
    list_remove(&replica->stepped, &job->second);
    job->view.running = false;
    job->state = JOB_OUTSIDE;
    replica->departures++;
    if (publishes) {
        job_publish(replica, job, job_hashed_tokens(job));
    }
    if (path_shared_blocks(job->path) > 0) {
        seen_prefixes_add(&replica->seen, job->path,
                          job->view.cached_tokens / replica->engine->block_size,
                          job->table.published_blocks);
    }
    offload_release(replica, job);
}

/* With windows, a job's own length does not tell whether it can get through. One that has the pool
 * to itself, and gets no further than the last time, cannot. */
static void note_if_alone(const Replica *replica, Job *job)
{
    if (has_sides(replica) && replica_active_blocks(replica) == job->view.held_blocks) {
        const int32_t reached = job->view.computed_tokens + job->view.generated_tokens;
        job->alone_tokens = reached > job->alone_tokens && job->alone_tokens >= 0 ? reached : -1;
    }
}

void job_preempt(Replica *replica, Job *job, bool swap)
{
    note_if_alone(replica, job);
    job->is_stalled = replica->running.count == 1 && job->view.computed_tokens <= job->max_computed;
    job_stop_running(replica, job, !replica->group->scheduler->has_radix_cache);
    if (swap) {
        offload_swap_out(replica, job);
    }
    job->max_computed = MAX(job->max_computed, job->view.computed_tokens);
    job->view.preemptions++;
    kv_release(&replica->kv, &job->table, true);
    job->view.computed_tokens = 0;
    replica->tally.preemptions++;
    replica->preemptions_since_token++;
    job_enqueue(replica, job);
    policy_notify(&replica->policy, KVSIM_EVENT_PREEMPTED, &job->view);
}

void job_remove(Replica *replica, Job *job, KvsimEvent event)
{
    if (job->state == JOB_STEADY) {
        steady_drop(replica, job);
    }
    if (job->view.running) {
        job->hashed_tokens = 0; /* a token that is only scheduled will never be computed */
        job_stop_running(replica, job, true);
        if (replica->group->role == KVSIM_ROLE_DECODE && event == KVSIM_EVENT_FINISHED) {
            transfer_free_passed(replica, job);
        }
    } else if (job_is_waiting(job)) {
        stop_waiting(replica, job);
        offload_drop_swap(replica, job);
    } else {
        list_remove(job->state == JOB_READ ? &replica->read : &replica->exported, &job->place);
        replica->departures++;
    }
    const bool may_return = job->view.generated_tokens < job->output_tokens;
    kv_release(&replica->kv, &job->table, may_return);
    batches_forget(replica, job);
    job->state = JOB_OUTSIDE;
    replica->queue_changed = true;
    policy_notify(&replica->policy, event, &job->view);
}

void job_end(Replica *replica, Job *job, KvsimEnd end, int64_t back_off_ns)
{
    job_remove(replica, job, end == KVSIM_COMPLETED ? KVSIM_EVENT_FINISHED : KVSIM_EVENT_LEFT);
    replica->world->job_ended(replica->world, job, end, back_off_ns);
}
