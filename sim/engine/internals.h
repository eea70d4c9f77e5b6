/* What the files of one replica share. Nothing outside sim/engine includes this. */
#ifndef SIM_ENGINE_INTERNALS_H
#define SIM_ENGINE_INTERNALS_H

#include "sim/engine/scheduler.h"

static inline int64_t now_of(const Replica *replica)
{
    return replica->world->events.now_ns;
}

static inline Pool *pool_of(Replica *replica)
{
    return &replica->kv.pool;
}

static inline StepModel *step_model_of(const Replica *replica)
{
    return &replica->world->step_models[replica->group->index];
}

static inline int64_t blocks_for(const Replica *replica, int32_t tokens)
{
    return kv_blocks_for(&replica->kv.layout, tokens);
}

static inline int32_t max_hit_blocks(const Replica *replica, const Job *job)
{
    return kv_max_hit_blocks(&replica->kv.layout, job_known_tokens(job));
}

static inline bool has_sides(const Replica *replica)
{
    return replica->kv.layout.side_count > 0;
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

/* ---- replica.c ---- */

typedef struct {
    int64_t active_blocks, reserved_blocks;
} BlockUsage;

/* Bracket a change from outside, which may come in the middle of a step. */
BlockUsage replica_begin_change(Replica *replica);
void replica_end_change(Replica *replica, BlockUsage before);
/* Counts the blocks and the queue of a replica that has had no batch. */
void replica_tally_idle(Replica *replica);

/* ---- step.c: the loop ---- */

void step_end_fires(Event *event);
void form_fires(Event *event);
/* Has the scheduler fill a batch that will start at `start`. */
void form_batch(Replica *replica, Batch *batch, Instant start);
/* For a replica with no batch. It may still have none afterwards. */
void form_current_batch(Replica *replica);
/* False, with the run failed, if the policy preempts for ever. */
bool is_making_progress(Replica *replica);
void end_step(Replica *replica);
void schedule_timer(Replica *replica);
/* After anything has changed: sets the events for the next step and the next timer. */
void replica_reschedule(Replica *replica);

static inline Instant current_step_end(const Replica *replica)
{
    return instant_after(replica->clock, replica->current->time.time_ps);
}

/* ---- pipeline.c ---- */

NEVER_NULL struct PipelineStages *pipeline_create(Replica *replica);
/* Forms batches until the engine has to wait for the oldest. */
void pipeline_fill(Replica *replica);
void pipeline_batch_ended(Replica *replica, const Batch *batch);
/* The output tokens in flight that a decode may build on, or -1 if it must sit this batch out. */
int32_t pipeline_tokens_ahead(const Replica *replica, const Job *job);

/* ---- batch.c ---- */

/* Makes the ring of batches. */
void batches_init(Replica *replica);
/* Gives the job `tokens` of the batch, for which it already holds blocks. */
void batch_add(Replica *replica, Batch *batch, Job *job, int32_t tokens);
/* Takes them back, if it has any. */
void batch_withdraw(Batch *batch, Job *job);
/* Takes a job that is leaving out of every batch in flight. */
void batches_forget(Replica *replica, const Job *job);
/* The job's tokens in the batches that were formed before this one, and have not ended. */
int32_t batches_tokens_before(const Replica *replica, const Batch *batch, const Job *job);
/* Works out the shape and time of a batch that will start at `start`. */
void batch_seal(Replica *replica, Batch *batch, Instant start);

static inline void batch_append(Replica *replica, Batch *batch, BatchEntry entry)
{
    entry.job->entry[batch->parity] = (int32_t)batch->entries.count;
    VECTOR_PUSH(replica->arena, &batch->entries, entry);
}

/* The job's entry in one of the last two batches, or NULL. */
static inline BatchEntry *batch_entry(const Batch *batch, const Job *job)
{
    const size_t index = (size_t)job->entry[batch->parity];
    const bool has = index < batch->entries.count && batch->entries.items[index].job == job;
    return has ? &batch->entries.items[index] : NULL;
}

static inline bool batch_exists(const Batch *batch)
{
    return batch->shape.tokens > 0;
}

/* ---- chunks.c ---- */

static inline int32_t cap_chunk(const Replica *replica, int32_t tokens)
{
    const int32_t threshold = replica->engine->long_prefill_token_threshold;
    return threshold > 0 ? MIN(tokens, threshold) : tokens;
}

int32_t cut_chunk_to_rules(const Replica *replica, const Batch *batch, const Job *job,
                           int32_t computed_tokens, int32_t tokens);

/* A prefill's share of the batch, if it has KV for `computed_tokens` and wants these many more. */
static inline int32_t chunk_tokens(const Replica *replica, const Batch *batch, const Job *job,
                                   int32_t computed_tokens, int32_t wanted_tokens)
{
    const int32_t tokens = (int32_t)MIN(wanted_tokens, batch->budget_tokens);
    return replica->group->cuts_chunks
               ? cut_chunk_to_rules(replica, batch, job, computed_tokens, tokens)
               : tokens;
}

/* ---- running.c, admission.c, outputs.c ---- */

/* Both passes, in vLLM's order. */
void fill_mixed_batch(Replica *replica, Batch *batch);
void continue_running(Replica *replica, Batch *batch);
/* The free blocks that continue_running() would take with budget to spare. With steady jobs and
 * side groups, it may be too high. */
int64_t running_lacking_blocks(const Replica *replica);
/* Preempts the job that the policy chooses, and returns it. */
Job *preempt_victim(Replica *replica, Batch *batch, Job *needy, int64_t lacking_blocks);
/* Releases the blocks of side groups that a stepped job no longer needs. */
void job_free_passed(Replica *replica, const Batch *batch, Job *job);

void run_waiting_pass(Replica *replica, Batch *batch, bool swapped_only);

/* Decoding only uses blocks up, but for those of windows. So a pass that admitted no one would
 * admit no one again until the queue, the pool or the budget changes, and is not repeated. */
static inline void admit_waiting(Replica *replica, Batch *batch, bool swapped_only)
{
    if (replica->waiting == 0 && replica->wait == KVSIM_WAIT_NONE) {
        replica->queue_changed = false;
    } else if (replica->queue_changed || batch->budget_tokens != replica->budget_at_last_pass ||
               pool_of(replica)->free_blocks >= replica->retry_free_blocks) {
        replica->budget_at_last_pass = batch->budget_tokens;
        run_waiting_pass(replica, batch, swapped_only);
    }
}

/* Notes why the queue is held up, and behind which request. */
void set_wait(Replica *replica, KvsimWait wait, int64_t blocked_id);
void process_outputs(Replica *replica, Batch *batch);
/* A job's first token is out at this time. */
void note_first_token(Replica *replica, Job *job, Instant time);

/* ---- lifecycle.c: a job's moves between the queue, the batch and the outside ---- */

void job_enqueue(Replica *replica, Job *job);
void job_rank(Replica *replica, Job *job);
void job_move_to_front(Replica *replica, Job *job);
/* Moves a job that is in no queue to the side queue. */
void job_skip(Replica *replica, Job *job);
/* Takes a job out of its queue until `ready_ns`, when it joins the side queue. Its place there is
 * by that time, unless it `keeps_place`. */
void job_wait_aside(Replica *replica, Job *job, int64_t ready_ns, bool keeps_place);
void finish_waits_aside(Replica *replica);
void job_start_running(Replica *replica, Job *job);
/* It keeps its blocks. With `publishes`, those that it has filled enter the cache. */
void job_stop_running(Replica *replica, Job *job, bool publishes);
void job_preempt(Replica *replica, Job *job, bool swap);
/* Takes the job off the replica, from any state, and tells the policy. */
void job_remove(Replica *replica, Job *job, KvsimEvent event);
void job_end(Replica *replica, Job *job, KvsimEnd end, int64_t back_off_ns);

/* ---- A job's blocks ---- */

/* Sets the reservation, as far as free blocks allow. */
static inline void job_reserve(Replica *replica, Job *job, int64_t blocks)
{
    if (blocks > 0 || job->view.reserved_blocks > 0) {
        replica->policy_moved_blocks |= kv_reserve(&replica->kv, &job->table, blocks);
    }
}

static inline void job_publish(Replica *replica, Job *job, int32_t tokens)
{
    kv_publish(&replica->kv, &job->table, tokens, 0);
}

static inline bool job_holds_blocks(const Job *job)
{
    return job->view.held_blocks + job->view.reserved_blocks > 0;
}

/* These two keep `holders` right: call them before and after changing what a waiting job holds. */
static inline void holder_leave(Replica *replica, Job *job)
{
    if (job_holds_blocks(job)) {
        list_remove(&replica->holders, &job->second);
    }
}

static inline void holder_enter(Replica *replica, Job *job)
{
    if (job_holds_blocks(job)) {
        list_append(&replica->holders, &job->second);
    }
}

/* ---- host.c: what a policy may ask of a replica ---- */

void replica_extend_host(KvsimHost *host);
void score_due_forecast(Replica *replica);

#endif
