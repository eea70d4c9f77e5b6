/* A batch: which jobs compute how many tokens in one step, and how long that takes. */
#include "sim/engine/internals.h"

/* With one batch in flight the ring is that batch. Otherwise its length is even, so that the last
 * two batches always differ in parity. */
void batches_init(Replica *replica)
{
    const int32_t in_flight = replica->group->batches;
    const int32_t count = in_flight > 1 ? in_flight + in_flight % 2 : 1;
    Batch *ring = ARENA_ARRAY(replica->arena, Batch, count);
    for (int32_t i = 0; i < count; i++) {
        ring[i].parity = i % 2;
        ring[i].following = &ring[(i + 1) % count];
    }
    replica->current = replica->forming = ring;
}

/* In vLLM a block can be hit as soon as the tokens that fill it are scheduled. */
ALWAYS_INLINE void batch_add(Replica *replica, Batch *batch, Job *job, int32_t tokens)
{
    const int32_t known = job_known_tokens(job);
    const bool prefill = job_is_prefilling(job);
    const int32_t computed = job->view.computed_tokens += tokens;
    const BatchEntry entry = {
        .job = job,
        .tokens = tokens,
        .drafts = prefill || replica->drafts == NULL ? 0 : tokens - 1,
        .prefill = prefill,
        .emits = computed >= known,
    };
    batch_append(replica, batch, entry);
    batch->budget_tokens -= tokens;
    job->in_flight += entry.emits;
    replica->queue_changed |= prefill;
    if (!replica->group->scheduler->publishes_results) {
        job->hashed_tokens = MAX(job->hashed_tokens, MIN(computed, known));
        if (prefill) {
            job_publish(replica, job, computed);
        }
    }
}

void batch_withdraw(Batch *batch, Job *job)
{
    BatchEntry *entry = batch_entry(batch, job);
    if (entry != NULL) {
        batch->budget_tokens += entry->tokens;
        job->view.computed_tokens -= entry->tokens;
        job->in_flight -= entry->emits;
        entry->job = NULL;
    }
}

/* A job remembers its entries in the last two batches only. */
static BatchEntry *find_entry(const Replica *replica, const Batch *batch, const Job *job)
{
    for (size_t i = 0; replica->pipeline != NULL && i < batch->entries.count; i++) {
        if (batch->entries.items[i].job == job) {
            return &batch->entries.items[i];
        }
    }
    return batch_entry(batch, job);
}

void batches_forget(Replica *replica, const Job *job)
{
    const Batch *batch = replica->current;
    do {
        BatchEntry *entry = find_entry(replica, batch, job);
        if (entry != NULL) {
            entry->job = NULL;
        }
        batch = batch->following;
    } while (batch != replica->current);
}

int32_t batches_tokens_before(const Replica *replica, const Batch *batch, const Job *job)
{
    int32_t tokens = 0;
    if (replica->pipeline != NULL && job->last_batch_end_ns < now_of(replica)) {
        return 0;
    }
    for (const Batch *older = replica->current; older != batch; older = older->following) {
        const BatchEntry *entry = find_entry(replica, older, job);
        tokens += entry != NULL ? entry->tokens : 0;
    }
    return tokens;
}

static void add_to_shape(Replica *replica, StepShape *shape, const BatchEntry *entry)
{
    const Job *job = entry->job;
    const int64_t tokens = entry->tokens;
    const int64_t before = job->view.computed_tokens - tokens;
    shape->sequences++;
    shape->tokens += tokens;
    if (entry->prefill) {
        shape->prefill_tokens += tokens;
        shape->attention_pairs += tokens * before + tokens * (tokens + 1) / 2;
        replica->tally.recomputed_tokens += MAX(MIN(job->max_computed - before, tokens), 0);
    } else {
        shape->context_tokens += before + tokens;
    }
}

void batch_seal(Replica *replica, Batch *batch, Instant start)
{
    const SteadyDecode *steady = &replica->steady;
    StepShape *shape = &batch->shape;
    *shape = (StepShape){.sequences = steady->jobs,
                         .tokens = steady->jobs,
                         .context_tokens = steady->context_tokens};
    int64_t drafts = 0;
    for (size_t i = 0; i < batch->entries.count; i++) {
        const BatchEntry *entry = &batch->entries.items[i];
        if (entry->job != NULL) {
            add_to_shape(replica, shape, entry);
            drafts = MAX(drafts, entry->drafts);
        }
    }
    batch->plain = shape->prefill_tokens == 0 && drafts == 0 && replica->stall_until_ns == 0;
    if (!batch_exists(batch)) {
        return;
    }
    replica->formed_batches++;
    batch->extra_ps = 0;
    if (!batch->plain) {
        batch->extra_ps = ps_between(start, (Instant){replica->stall_until_ns, 0}) +
                          drafts * replica->engine->draft_token_ns * PS_PER_NS;
        replica->stall_until_ns = 0;
    }
    if (replica->lockstep == NULL) { /* or it depends on the other ranks' batches */
        batch->time = step_model_time(step_model_of(replica), shape);
        batch->time.time_ps += batch->extra_ps;
    }
}
