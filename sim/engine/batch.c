/* A batch: which jobs compute how many tokens in one step, and how long that takes. */
#include "sim/engine/scheduler.h"

/* A block can be hit as soon as the tokens that fill it are scheduled. */
void batch_add(Replica *replica, Batch *batch, Job *job, int32_t tokens)
{
    const int32_t known = job_known_tokens(job);
    const bool prefill = job_is_prefilling(job);
    const int32_t computed = job->view.computed_tokens += tokens;
    const Entry entry = {
        .job = job,
        .tokens = tokens,
        .drafts = prefill ? 0 : tokens - 1,
        .prefill = prefill,
        .emits = computed >= known,
    };
    batch_append(replica, batch, entry);
    batch->budget_tokens -= tokens;
    job->in_flight += entry.emits;
    job->hashed_tokens = MAX(job->hashed_tokens, MIN(computed, known));
    if (prefill) {
        job_publish(replica, job, computed);
        replica->queue_changed = true;
    }
}

void batch_withdraw(Replica *replica, Batch *batch, Job *job)
{
    Entry *entry = batch_entry(replica, batch, job);
    if (entry != NULL) {
        batch->budget_tokens += entry->tokens;
        job->view.computed_tokens -= entry->tokens;
        job->in_flight -= entry->emits;
        entry->job = NULL;
    }
}

static void add_to_shape(Replica *replica, StepShape *shape, const Entry *entry)
{
    const Job *job = entry->job;
    const int64_t tokens = entry->tokens;
    const int64_t before = job->view.computed_tokens - tokens;
    shape->sequences++;
    shape->tokens += tokens;
    if (entry->prefill) {
        shape->prefill_tokens += tokens;
        shape->attention_pairs += tokens * before + tokens * (tokens + 1) / 2;
        replica->tally.recomputed_tokens += MAX(MIN(job->most_computed - before, tokens), 0);
    } else {
        shape->context_tokens += before + tokens;
    }
}

void batch_seal(Replica *replica, Batch *batch, Instant start)
{
    const Cruise *cruise = &replica->cruise;
    StepShape *shape = &batch->shape;
    *shape = (StepShape){.sequences = cruise->jobs,
                         .tokens = cruise->jobs,
                         .context_tokens = cruise->context_tokens};
    int64_t drafts = 0;
    for (size_t i = 0; i < batch->entries.count; i++) {
        const Entry *entry = &batch->entries.items[i];
        if (entry->job != NULL) {
            add_to_shape(replica, shape, entry);
            drafts = MAX(drafts, entry->drafts);
        }
    }
    batch->plain = shape->prefill_tokens == 0 && drafts == 0 && replica->stall_until_ns == 0;
    if (!batch_exists(batch)) {
        return;
    }
    batch->time = step_model_time(&replica->world->step_model, shape);
    if (batch->plain) {
        return;
    }
    const int64_t stall_ps = ps_between(start, (Instant){replica->stall_until_ns, 0});
    batch->time.time_ps += stall_ps + drafts * replica->engine->draft_token_ns * PS_PER_NS;
    replica->stall_until_ns = 0;
}
