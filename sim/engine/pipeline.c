/* Pipeline parallelism: several batches in flight over one running list and one pool.
 *
 * The engine forms batches until its queue of them is full, and then waits for the oldest. Nothing
 * balances them. An empty batch takes no time, but holds its place until those before it end. */
#include "sim/engine/transfer.h"

typedef struct PipelineStages {
    int32_t in_flight;    /* batches, from the replica's current one round the ring */
    int32_t with_work;    /* those that are not empty */
    Batch *last;          /* the newest of them */
    Instant stage_free[]; /* when each stage has finished all that it has been given */
} PipelineStages;

PipelineStages *pipeline_create(Replica *replica)
{
    const size_t stages = (size_t)replica->group->stages;
    return arena_alloc(replica->arena, 1, sizeof(PipelineStages) + stages * sizeof(Instant));
}

static Instant later_of(Instant a, Instant b)
{
    return a.ns > b.ns || (a.ns == b.ns && a.ps > b.ps) ? a : b;
}

/* Without async scheduling a decode waits for its token. With it, recent vLLM schedules a decode
 * at most once in as many batches as there are stages. */
int32_t pipeline_tokens_ahead(const Replica *replica, const Job *job)
{
    if (job->in_flight == 0 || !replica->engine->async_scheduling) {
        return 0;
    }
    const bool too_soon = !replica->group->config.vllm_0_19 &&
                          replica->formed_batches - job->last_batch < replica->group->stages;
    return too_soon ? -1 : job->in_flight;
}

/* A decode that was scheduled ahead cannot start before its token has left the last stage. */
static Instant inputs_ready(const Replica *replica, const Batch *batch, Instant start)
{
    for (size_t i = 0; replica->engine->async_scheduling && i < batch->entries.count; i++) {
        const BatchEntry *entry = &batch->entries.items[i];
        if (entry->job != NULL && !entry->prefill) {
            start = later_of(start, (Instant){entry->job->last_batch_end_ns, 0});
        }
    }
    return start;
}

/* Stages take batches in order. The batch's time becomes that from the end of the one before. */
static void send_down(Replica *replica, Batch *batch, Instant formed)
{
    PipelineStages *pipeline = replica->pipeline;
    const int32_t stages = replica->group->stages;
    const Instant before = later_of(pipeline->stage_free[stages - 1], formed);
    const int64_t work_ps = batch->time.time_ps - batch->extra_ps;
    Instant at = instant_after(inputs_ready(replica, batch, formed), batch->extra_ps);
    for (int32_t stage = 0; stage < stages; stage++) {
        const int64_t stage_ps = work_ps / stages + (stage < work_ps % stages);
        at = instant_after(later_of(at, pipeline->stage_free[stage]), MAX(stage_ps, 1));
        pipeline->stage_free[stage] = at;
    }
    batch->time.time_ps = ps_between(before, at);
    batch->bubble_ps = batch->time.time_ps - work_ps / stages;
    pipeline->with_work++;
    for (size_t i = 0; i < batch->entries.count; i++) {
        Job *job = batch->entries.items[i].job;
        if (job != NULL) {
            job->last_batch = replica->formed_batches - 1;
            job->last_batch_end_ns = at.ns;
        }
    }
}

/* Returns whether the engine has nothing to do until something changes. */
static bool form_next(Replica *replica)
{
    PipelineStages *pipeline = replica->pipeline;
    const Instant now = later_of(replica->clock, (Instant){now_of(replica), 0});
    if (pipeline->with_work == 0) {
        replica_tally_idle(replica);
        replica->clock = now;
    }
    pipeline->last = pipeline->in_flight++ > 0 ? pipeline->last->following : replica->current;
    form_batch(replica, pipeline->last, now);
    if (batch_exists(pipeline->last)) {
        send_down(replica, pipeline->last, now);
        return false;
    }
    replica->formed_batches++;
    return pipeline->with_work == 0 && pipeline->last->preempted == 0 &&
           !release_read_jobs(replica);
}

/* vLLM 0.19 turns to the oldest batch after an empty one, or as soon as the oldest is done. */
static bool forms_another(const Replica *replica)
{
    const PipelineStages *pipeline = replica->pipeline;
    return pipeline->in_flight < replica->group->batches &&
           (!replica->group->config.vllm_0_19 ||
            (batch_exists(pipeline->last) && batch_exists(replica->current)));
}

void pipeline_fill(Replica *replica)
{
    PipelineStages *pipeline = replica->pipeline;
    while (is_making_progress(replica)) {
        if (form_next(replica)) {
            pipeline->in_flight = 0;
            return;
        }
        if (forms_another(replica)) {
            continue;
        }
        if (batch_exists(replica->current)) {
            return;
        }
        pipeline->in_flight--;
        replica->current = replica->current->following;
    }
}

void pipeline_batch_ended(Replica *replica, const Batch *batch)
{
    replica->pipeline->in_flight--;
    replica->pipeline->with_work--;
    replica->tally.bubble_ps += batch->bubble_ps;
}
