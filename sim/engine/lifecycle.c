/* A job's moves: into the queue, from there into the batch, back again, and off the replica. */
#include "sim/engine/fastpath/steady_decode.h"
#include "sim/engine/offload.h"

void job_rank(Replica *replica, Job *job)
{
    const ActivePart *part = policy_decider(&replica->policy, KVSIM_ORDER);
    const int64_t rank = part->chosen->part->order->rank(part->state, &job->view);
    job->queue_key = (HeapKey){rank, job->view.order};
}

void job_enqueue(Replica *replica, Job *job)
{
    job_rank(replica, job);
    queue_add(&replica->queue, job);
    replica->waiting++;
    replica->waiting_blocks += blocks_for(replica, job_known_tokens(job));
    replica->queue_changed = true;
    tally_waiting(&replica->tally, replica->waiting);
}

void job_skip(Replica *replica, Job *job)
{
    if (!replica->engine->priority_scheduling) {
        job->queue_key = (HeapKey){INT64_MIN, -(INT64_MAX - ++replica->serial)};
    }
    queue_add_skipped(&replica->queue, job);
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
}

void job_start_running(Replica *replica, Job *job)
{
    stop_waiting(replica, job);
    job->state = JOB_WALKED;
    job->view.running = true;
    job->admitted_order = ++replica->serial;
    list_append(&replica->running, &job->place);
    list_append(&replica->walked, &job->second);
    replica->tally.peak_running = MAX(replica->tally.peak_running, replica->running.count);
}

/* Blocks that decoding filled enter the cache only now. The last token has no KV yet. */
static void stop_running(Replica *replica, Job *job)
{
    list_remove(&replica->running, &job->place);
    list_remove(&replica->walked, &job->second);
    job->view.running = false;
    job->state = JOB_OUTSIDE;
    const int32_t with_kv = MIN(job->view.computed_tokens, job_known_tokens(job) - 1);
    job_publish(replica, job, MAX(job->hashed_tokens, with_kv));
    offload_release(replica, job);
}

void job_preempt(Replica *replica, Job *job, bool swap)
{
    stop_running(replica, job);
    if (swap) {
        offload_swap_out(replica, job);
    }
    job->most_computed = MAX(job->most_computed, job->view.computed_tokens);
    job->view.preemptions++;
    job_release_blocks(replica, job);
    job->view.computed_tokens = 0;
    replica->tally.preemptions++;
    replica->fruitless_preemptions++;
    job_enqueue(replica, job);
    policy_notify(&replica->policy, KVSIM_EVENT_PREEMPTED, &job->view);
}

void job_remove(Replica *replica, Job *job, KvsimEvent event)
{
    if (job->state == JOB_CRUISING) {
        cruise_drop(replica, job);
    }
    if (job->view.running) {
        job->hashed_tokens = 0; /* a token that is only scheduled will never be computed */
        stop_running(replica, job);
    } else {
        stop_waiting(replica, job);
        offload_drop_swap(replica, job);
    }
    job_release_blocks(replica, job);
    for (size_t i = 0; i < COUNT_OF(replica->batches); i++) {
        Entry *entry = batch_entry(replica, &replica->batches[i], job);
        if (entry != NULL) {
            entry->job = NULL;
        }
    }
    job->state = JOB_OUTSIDE;
    replica->queue_changed = true;
    policy_notify(&replica->policy, event, &job->view);
}

void job_end(Replica *replica, Job *job, KvsimEnd end, int64_t back_off_ns)
{
    job_remove(replica, job, end == KVSIM_COMPLETED ? KVSIM_EVENT_FINISHED : KVSIM_EVENT_LEFT);
    replica->world->job_ended(replica->world, job, end, back_off_ns);
}
