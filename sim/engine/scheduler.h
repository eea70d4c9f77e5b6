/* What the files of one replica share. Nothing outside sim/engine includes this. */
#ifndef SIM_ENGINE_SCHEDULER_H
#define SIM_ENGINE_SCHEDULER_H

#include "sim/engine/replica.h"

static inline int64_t now_of(const Replica *replica)
{
    return replica->world->events.now_ns;
}

static inline Pool *pool_of(Replica *replica)
{
    return &replica->policy.pool;
}

/* The blocks that a running job with this many tokens holds. */
static inline int64_t blocks_for(const Replica *replica, int32_t tokens)
{
    const uint32_t block_size = (uint32_t)replica->engine->block_size;
    return (int64_t)(((uint32_t)tokens + block_size - 1) / block_size) +
           replica->engine->state_blocks;
}

/* A hit leaves at least one token to compute. */
static inline int32_t most_hit_blocks(const Replica *replica, const Job *job)
{
    const KvsimEngine *engine = replica->engine;
    return engine->enable_prefix_caching ? (job_known_tokens(job) - 1) / engine->block_size : 0;
}

static inline int32_t cap_chunk(const Replica *replica, int32_t tokens)
{
    const int32_t threshold = replica->engine->long_prefill_token_threshold;
    return threshold > 0 ? MIN(tokens, threshold) : tokens;
}

static inline void report_moment(const Replica *replica, KvsimMoment moment)
{
    const KvsimObserver *observer = &replica->world->observer;
    if (observer->moment != NULL) {
        moment.time_ns = now_of(replica);
        moment.replica = replica->index;
        moment.waiting = replica->waiting;
        observer->moment(observer->context, &moment);
    }
}

/* ---- step.c: the loop ---- */

void step_end_fires(Event *event);
void form_fires(Event *event);
/* After anything has changed: sets the events for the next step and the next timer. */
void replica_reschedule(Replica *replica);

/* ---- batch.c ---- */

/* Gives the job `tokens` of the batch, for which it already holds blocks. */
void batch_add(Replica *replica, Batch *batch, Job *job, int32_t tokens);
/* Takes them back, if it has any. */
void batch_withdraw(Replica *replica, Batch *batch, Job *job);
/* Works out the shape and time of a batch that will start at `start`. */
void batch_seal(Replica *replica, Batch *batch, Instant start);

static inline void batch_append(Replica *replica, Batch *batch, Entry entry)
{
    entry.job->entry[batch - replica->batches] = (int32_t)batch->entries.count;
    VECTOR_PUSH(replica->arena, &batch->entries, entry);
}

/* The job's entry, or NULL. */
static inline Entry *batch_entry(const Replica *replica, const Batch *batch, const Job *job)
{
    const size_t index = (size_t)job->entry[batch - replica->batches];
    const bool has = index < batch->entries.count && batch->entries.items[index].job == job;
    return has ? &batch->entries.items[index] : NULL;
}

static inline bool batch_exists(const Batch *batch)
{
    return batch->shape.tokens > 0;
}

/* ---- running.c, admission.c, outputs.c ---- */

void continue_running(Replica *replica, Batch *batch);
void run_waiting_pass(Replica *replica, Batch *batch, bool swapped_only);
/* Notes why the queue is held up, and behind which request. */
void set_wait(Replica *replica, KvsimWait wait, int64_t blocked_id);
void process_outputs(Replica *replica, Batch *batch);

/* ---- lifecycle.c: a job's moves between the queue, the batch and the outside ---- */

void job_enqueue(Replica *replica, Job *job);
void job_rank(Replica *replica, Job *job);
/* Moves a job that is in no queue to the side queue. */
void job_skip(Replica *replica, Job *job);
void job_start_running(Replica *replica, Job *job);
void job_preempt(Replica *replica, Job *job, bool swap);
/* Takes the job off the replica, from any state, and tells the policy. */
void job_remove(Replica *replica, Job *job, KvsimEvent event);
void job_end(Replica *replica, Job *job, KvsimEnd end, int64_t back_off_ns);

/* ---- blocks.c: a job's blocks ---- */

static inline int64_t job_available_blocks(const Replica *replica, const Job *job)
{
    return replica->policy.pool.free_blocks + job->view.reserved_blocks;
}

/* Takes blocks, its reserved ones first. The caller has checked job_available_blocks(). */
static inline void job_take_blocks(Replica *replica, Job *job, int64_t blocks)
{
    const int64_t reserved = MIN(blocks, job->view.reserved_blocks);
    job->view.reserved_blocks -= reserved;
    replica->reserved_blocks -= reserved;
    job->view.held_blocks += blocks;
    pool_take(pool_of(replica), blocks - reserved);
}

/* Sets the reservation, as far as free blocks allow. */
void job_reserve(Replica *replica, Job *job, int64_t blocks);
void job_pin_hit(Replica *replica, Job *job, Match hit);
/* Enters its full blocks up to `tokens` in the prefix cache. */
void job_publish(Replica *replica, Job *job, int32_t tokens);
/* Gives back all that it holds or reserves on the GPU. */
void job_release_blocks(Replica *replica, Job *job);
/* Keeps `holders` right: call before and after changing what a waiting job holds. */
void holder_leave(Replica *replica, Job *job);
void holder_enter(Replica *replica, Job *job);

/* ---- host.c: what a policy may ask of a replica ---- */

void replica_extend_host(KvsimHost *host);
void score_due_forecast(Replica *replica);

#endif
