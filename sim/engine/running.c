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
    if (extra == 0) {
        return tokens;
    }
    const KvsimEngine *engine = replica->engine;
    const int64_t room = (engine->kv_blocks - engine->state_blocks) * engine->block_size - tokens;
    return tokens + (int32_t)MAX(MIN(extra, room), 0);
}

/* A token in flight counts as known. A job whose last token is in flight wants none. */
static int32_t tokens_wanted(const Replica *replica, const Job *job)
{
    if (job->view.generated_tokens + job->in_flight >= job->token_limit) {
        return 0;
    }
    const int32_t drafts = job_is_prefilling(job) ? 0 : replica->engine->num_speculative_tokens;
    const int32_t end = with_extra_slots(replica, job_known_tokens(job) + job->in_flight, drafts);
    return cap_chunk(replica, within_model_len(replica, end, 1) - job->view.computed_tokens);
}

static int64_t blocks_lacking(const Replica *replica, const Job *job, int32_t tokens)
{
    const int32_t end = with_extra_slots(replica, job->view.computed_tokens + tokens,
                                         replica->engine->lookahead_tokens);
    return MAX(blocks_for(replica, within_model_len(replica, end, 0)) - job->view.held_blocks, 0);
}

static Job *choose_victim(Replica *replica, Job *needy, bool *swap)
{
    const ActivePart *part = policy_decider(&replica->policy, KVSIM_VICTIM);
    *swap = replica->engine->swap_on_preemption;
    const KvsimJob *victim = part->chosen->part->victim->choose(part->state, &needy->view, swap);
    return victim != NULL && victim->running ? job_of(victim)
                                             : OWNER_OF(replica->running.last, Job, place);
}

/* Preempts until the job can have its blocks. False if it was preempted itself.
 *
 * vLLM's priority scheduler loses its place when it removes an earlier job that it had skipped, and
 * passes over one later job for each: `*passed_over` counts them. */
static bool make_room(Replica *replica, Batch *batch, Job *job, int64_t blocks, int *passed_over)
{
    replica->tally.failed_allocations++;
    policy_notify(&replica->policy, KVSIM_EVENT_SHORTAGE, &job->view);
    while (blocks > job_available_blocks(replica, job)) {
        bool swap = false;
        Job *victim = choose_victim(replica, job, &swap);
        *passed_over += replica->engine->priority_scheduling &&
                        victim->admitted_order < job->admitted_order &&
                        batch_entry(replica, batch, victim) == NULL;
        batch_withdraw(replica, batch, victim);
        batch->preempted++;
        report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_PREEMPTED,
                                             .id = victim->view.id,
                                             .other_id = job->view.id,
                                             .tokens = victim->view.computed_tokens,
                                             .blocks = blocks});
        job_preempt(replica, victim, swap);
        if (victim == job) {
            return false;
        }
    }
    return true;
}

static void walk(Replica *replica, Batch *batch)
{
    int passed_over = 0;
    for (Link *link = replica->walked.first; link != NULL && batch->budget_tokens > 0;
         link = link->next) {
        if (passed_over > 0) {
            passed_over--;
            continue;
        }
        Job *job = OWNER_OF(link, Job, second);
        const int32_t wanted = tokens_wanted(replica, job);
        const int32_t tokens = (int32_t)MIN(wanted, batch->budget_tokens);
        if (tokens == 0) {
            continue;
        }
        const int64_t blocks = blocks_lacking(replica, job, tokens);
        if (blocks > job_available_blocks(replica, job) &&
            !make_room(replica, batch, job, blocks, &passed_over)) {
            return;
        }
        job_take_blocks(replica, job, blocks);
        batch_add(replica, batch, job, tokens);
    }
}

/* Serving the cruising jobs ahead of their turn changes nothing if nobody is preempted, and every
 * walked job that stands before one of them is a decode that the budget covers. */
static bool cruisers_can_go_first(const Replica *replica, const Batch *batch)
{
    int64_t budget = batch->budget_tokens - replica->cruise.jobs;
    int64_t blocks = cruise_next_blocks(&replica->cruise);
    bool order_matters = false;
    for (const Link *link = replica->walked.first; link != NULL; link = link->next) {
        const Job *job = OWNER_OF(link, Job, second);
        const int32_t wanted = tokens_wanted(replica, job);
        order_matters |= job_is_prefilling(job) || wanted > budget;
        if (order_matters && job->place.next != NULL &&
            OWNER_OF(job->place.next, Job, place)->state == JOB_CRUISING) {
            return false;
        }
        const int32_t tokens = (int32_t)MIN(wanted, budget);
        if (tokens > 0) {
            blocks += MAX(blocks_lacking(replica, job, tokens) - job->view.reserved_blocks, 0);
            budget -= tokens;
        }
    }
    return budget >= 0 && blocks <= replica->policy.pool.free_blocks;
}

void continue_running(Replica *replica, Batch *batch)
{
    while (cruise_landing_is_due(&replica->cruise)) {
        cruise_land_next(replica);
    }
    if (replica->cruise.jobs > 0) {
        if (cruisers_can_go_first(replica, batch)) {
            cruise_schedule(replica, batch);
        } else {
            cruise_land_all(replica);
        }
    }
    walk(replica, batch);
    if (batch->preempted > 0) {
        set_wait(replica, KVSIM_WAIT_KV_BLOCKS, queue_after(&replica->queue, NULL)->view.id);
    }
}
