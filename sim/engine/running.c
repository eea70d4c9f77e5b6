/* The running pass: each running job, in order of admission, gets the tokens that it wants while
 * the budget lasts. One that cannot get blocks for them preempts. */
#include "sim/engine/fastpath/steady_decode.h"

static int32_t within_model_len(const Replica *replica, int32_t tokens, int32_t spare)
{
    const int32_t max_model_len = replica->engine->max_model_len;
    return max_model_len > 0 ? MIN(tokens, max_model_len - spare) : tokens;
}

/* Drafts and lookahead slots stop where the pool does, or a lone job would preempt itself. */
static int32_t with_extra_slots(const Replica *replica, int32_t tokens, int32_t extra)
{
    if (blocks_for(replica, tokens + extra) <= replica->engine->kv_blocks) {
        return tokens + extra;
    }
    const int64_t room = kv_tokens_within(&replica->kv.layout, replica->engine->kv_blocks) - tokens;
    return tokens + (int32_t)MAX(MIN(extra, room), 0);
}

/* A token in flight counts as known. A job whose last token is in flight wants none. */
static ALWAYS_INLINE int32_t tokens_wanted(const Replica *replica, const Job *job)
{
    const bool prefilling = job_is_prefilling(job);
    int32_t ahead = job->in_flight;
    if (replica->pipeline != NULL) {
        ahead = prefilling ? 0 : pipeline_tokens_ahead(replica, job);
    }
    if (ahead < 0 || (prefilling && replica->defers_prefills) ||
        job->view.generated_tokens + ahead >= job->token_limit + replica->group->wasted_decodes) {
        return 0;
    }
    const int32_t drafts =
        prefilling || job->in_flight > 0 ? 0 : replica->engine->num_speculative_tokens;
    int32_t end = job_known_tokens(job) + ahead;
    end = drafts > 0 ? with_extra_slots(replica, end, drafts) : end;
    const int32_t spare = 1 - replica->group->wasted_decodes;
    return cap_chunk(replica, within_model_len(replica, end, spare) - job->view.computed_tokens);
}

static inline int32_t slots_for(const Replica *replica, const Job *job, int32_t tokens)
{
    const int32_t ahead = replica->engine->lookahead_tokens;
    const int32_t end = job->view.computed_tokens + tokens;
    return within_model_len(replica, ahead > 0 ? with_extra_slots(replica, end, ahead) : end, 0);
}

static int64_t free_blocks_lacking(const Replica *replica, const Job *job, int32_t tokens)
{
    const int64_t blocks =
        kv_lacking_blocks(&replica->kv, &job->table, slots_for(replica, job, tokens));
    return tokens > 0 ? MAX(blocks - job->view.reserved_blocks, 0) : 0;
}

int64_t running_lacking_blocks(const Replica *replica)
{
    int64_t blocks = steady_next_blocks(replica);
    for (const Link *link = replica->stepped.first; link != NULL; link = link->next) {
        const Job *job = OWNER_OF(link, Job, second);
        blocks += free_blocks_lacking(replica, job, tokens_wanted(replica, job));
    }
    return blocks;
}

/* In recent vLLM, tokens that are still in flight do not move a window. */
void job_free_passed(Replica *replica, const Batch *batch, Job *job)
{
    if (has_sides(replica)) {
        const int32_t in_flight =
            replica->kv.layout.vllm_0_19 ? 0 : batches_tokens_before(replica, batch, job);
        kv_free_passed(&replica->kv, &job->table, MAX(job->view.computed_tokens - in_flight, 0),
                       job_hashed_tokens(job));
    }
}

static Job *choose_victim(Replica *replica, Job *needy, bool *swap)
{
    const ActiveComponent *component = policy_decider(&replica->policy, KVSIM_VICTIM);
    *swap = replica->engine->swap_on_preemption;
    const KvsimJob *victim =
        component->chosen->component->victim->choose(component->state, &needy->view, swap);
    return victim != NULL && victim->running ? job_of(victim)
                                             : OWNER_OF(replica->running.last, Job, place);
}

static void preempt(Replica *replica, Batch *batch, Job *victim, bool swap, KvsimMoment cause)
{
    batch_withdraw(batch, victim);
    batch->preempted++;
    cause.kind = KVSIM_MOMENT_PREEMPTED;
    cause.id = victim->view.id;
    cause.tokens = victim->view.computed_tokens;
    report_moment(replica, cause);
    job_preempt(replica, victim, swap);
}

Job *preempt_victim(Replica *replica, Batch *batch, Job *needy, int64_t lacking_blocks)
{
    bool swap = false;
    Job *victim = choose_victim(replica, needy, &swap);
    preempt(replica, batch, victim, swap,
            (KvsimMoment){.other_id = needy->view.id, .blocks = lacking_blocks});
    return victim;
}

/* Preempts until the job can have its blocks. False if it was preempted itself.
 *
 * vLLM's priority scheduler loses its place when it removes an earlier job that it had skipped, and
 * passes over one later job for each: `*passed_over` counts them. */
static bool make_room(Replica *replica, Batch *batch, Job *job, int64_t blocks, int *passed_over)
{
    replica->tally.failed_allocations++;
    policy_notify(&replica->policy, KVSIM_EVENT_SHORTAGE, &job->view);
    while (blocks > kv_available_blocks(&replica->kv, &job->table)) {
        bool swap = false;
        Job *victim = choose_victim(replica, job, &swap);
        *passed_over += replica->engine->priority_scheduling &&
                        victim->admitted_order < job->admitted_order &&
                        batch_entry(batch, victim) == NULL;
        preempt(replica, batch, victim, swap,
                (KvsimMoment){.other_id = job->view.id, .blocks = blocks});
        if (victim == job) {
            return false;
        }
    }
    return true;
}

static void serve_stepped(Replica *replica, Batch *batch)
{
    int passed_over = 0;
    for (Link *link = replica->stepped.first; link != NULL && batch->budget_tokens > 0;
         link = link->next) {
        if (passed_over > 0) {
            passed_over--;
            continue;
        }
        Job *job = OWNER_OF(link, Job, second);
        const int32_t wanted = tokens_wanted(replica, job);
        const int32_t tokens =
            wanted > 0 && job_is_prefilling(job)
                ? chunk_tokens(replica, batch, job, job->view.computed_tokens, wanted)
                : (int32_t)MIN(wanted, batch->budget_tokens);
        if (tokens <= 0) {
            continue;
        }
        if (has_sides(replica)) {
            steady_apply_changes(replica, job->admitted_order);
            job_free_passed(replica, batch, job);
        }
        const int32_t slots = slots_for(replica, job, tokens);
        const int64_t blocks = kv_lacking_blocks(&replica->kv, &job->table, slots);
        if (blocks > kv_available_blocks(&replica->kv, &job->table) &&
            !make_room(replica, batch, job, blocks, &passed_over)) {
            return;
        }
        kv_grow(&replica->kv, &job->table, slots, blocks);
        batch_add(replica, batch, job, tokens);
    }
}

/* Serving the steady jobs ahead of their turn changes nothing if nobody is preempted, and every
 * stepped job that stands before one of them is a decode that the budget covers. */
static bool steady_can_go_first(const Replica *replica, const Batch *batch)
{
    int64_t budget = batch->budget_tokens - replica->steady.jobs;
    int64_t blocks = steady_next_blocks(replica);
    bool order_matters = false;
    for (const Link *link = replica->stepped.first; link != NULL; link = link->next) {
        const Job *job = OWNER_OF(link, Job, second);
        const int32_t wanted = tokens_wanted(replica, job);
        order_matters |= job_is_prefilling(job) || wanted > budget;
        if (order_matters && job->place.next != NULL &&
            OWNER_OF(job->place.next, Job, place)->state == JOB_STEADY) {
            return false;
        }
        const int32_t tokens = (int32_t)MIN(wanted, budget);
        if (tokens > 0) {
            blocks += free_blocks_lacking(replica, job, tokens);
            budget -= replica->group->cuts_chunks && job_is_prefilling(job) ? 0 : tokens;
        }
    }
    return budget >= 0 && blocks <= replica->kv.pool.free_blocks;
}

ALWAYS_INLINE void continue_running(Replica *replica, Batch *batch)
{
    steady_materialize_due(replica);
    if (replica->steady.jobs > 0) {
        if (steady_can_go_first(replica, batch)) {
            steady_schedule(replica, batch);
        } else {
            steady_materialize_all(replica);
        }
    }
    serve_stepped(replica, batch);
    if (replica->steady.changes.count > 0) {
        steady_apply_changes(replica, INT64_MAX);
    }
    if (batch->preempted > 0) {
        set_wait(replica, KVSIM_WAIT_KV_BLOCKS, queue_after(&replica->queue, NULL)->view.id);
    }
}
