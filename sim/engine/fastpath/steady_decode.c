#include "sim/engine/fastpath/steady_decode.h"

void steady_init(Replica *replica)
{
    SteadyDecode *steady = &replica->steady;
    const int32_t block_size = replica->engine->block_size;
    steady->from_free = ARENA_ARRAY(replica->arena, int32_t, 2 * block_size);
    steady->from_reserve = steady->from_free + block_size;
}

static bool draws_on_reserve(const Replica *replica, const Job *job)
{
    return job->steady_slot >= replica->engine->block_size;
}

/* Where its blocks come from is fixed: a job is stepped again before its reservation runs out. */
static void count_job(Replica *replica, const Job *job, int32_t sign)
{
    SteadyDecode *steady = &replica->steady;
    steady->jobs += sign;
    steady->measured_jobs += job->warmup ? 0 : sign;
    steady->context_tokens += (int64_t)sign * job->view.computed_tokens;
    if (!has_sides(replica)) {
        steady->reserved_jobs += draws_on_reserve(replica, job) ? sign : 0;
        steady->from_free[job->steady_slot] += sign;
    }
}

/* Of a steady job's computed tokens, those that do not move its windows yet. */
static int32_t lag_tokens(const Replica *replica)
{
    return replica->engine->async_scheduling && !replica->kv.layout.vllm_0_19;
}

/* The batches that the job can be in unvisited. Its last token must come from an entry: under async
 * scheduling it gets one when it is stepped again, while that token is in flight. */
static int64_t steady_steps(const Replica *replica, const Job *job)
{
    const KvLayout *layout = &replica->kv.layout;
    const KvsimJob *view = &job->view;
    const int64_t steps = job->output_tokens - view->generated_tokens - 1;
    if (has_sides(replica)) {
        /* What the prefill left behind is freed first. */
        const int32_t lag = lag_tokens(replica);
        return view->computed_tokens - lag > job->prefill_end
                   ? MIN(steps, kv_steps_before_chunk_ends(layout, view->computed_tokens, lag))
                   : 0;
    }
    if (view->reserved_blocks == 0) {
        return steps;
    }
    const int64_t room = kv_tokens_within(layout, view->held_blocks + view->reserved_blocks);
    return MIN(steps, room - view->computed_tokens);
}

/* The job has `computed_tokens` before the next batch. */
static inline HeapKey next_change(const Replica *replica, const Job *job, int32_t computed_tokens)
{
    const int32_t next =
        kv_next_change_tokens(&replica->kv.layout, computed_tokens - 1, lag_tokens(replica));
    return (HeapKey){replica->steady.scheduled + next - computed_tokens, job->admitted_order};
}

void steady_join(Replica *replica, Job *job)
{
    const KvsimEngine *engine = replica->engine;
    const int64_t steps = steady_steps(replica, job);
    if (steps <= 0) {
        return;
    }
    if (engine->async_scheduling) {
        BatchEntry *ahead = batch_entry(replica->current->following, job);
        if (ahead == NULL) {
            return;
        }
        ahead->job = NULL;
    }
    SteadyDecode *steady = &replica->steady;
    if (has_sides(replica)) {
        heap_set(replica->arena, &steady->changes, &job->change,
                 next_change(replica, job, job->view.computed_tokens));
    } else {
        const int32_t block_size = engine->block_size;
        const int32_t steps_to_block = block_size - job->view.computed_tokens % block_size;
        job->steady_slot = (steady->slot + steps_to_block) % block_size +
                           (job->view.reserved_blocks > 0 ? block_size : 0);
    }
    job->steady_scheduled = steady->scheduled;
    job->steady_emitted = steady->emitted;
    job->state = JOB_STEADY;
    list_remove(&replica->stepped, &job->second);
    count_job(replica, job, 1);
    heap_set(replica->arena, &steady->ends, &job->heap,
             (HeapKey){steady->scheduled + steps, job->admitted_order});
}

/* Counts down the heap from one place. */
int64_t steady_due_changes(const SteadyDecode *steady, size_t place)
{
    if (place >= steady->changes.count ||
        steady->changes.items[place].key.major > steady->scheduled) {
        return 0;
    }
    return 1 + steady_due_changes(steady, 2 * place + 1) +
           steady_due_changes(steady, 2 * place + 2);
}

/* Each change is what the running pass does for a decode. */
void steady_apply_changes(Replica *replica, int64_t before_order)
{
    SteadyDecode *steady = &replica->steady;
    const HeapKey end = {steady->scheduled - 1, before_order};
    while (steady->changes.count > 0 && heap_key_less(steady->changes.items[0].key, end)) {
        Job *job = OWNER_OF(steady->changes.items[0].link, Job, change);
        const int32_t computed =
            job->view.computed_tokens + (int32_t)(end.major - job->steady_scheduled);
        kv_free_passed(&replica->kv, &job->table, computed - lag_tokens(replica),
                       computed - replica->engine->async_scheduling);
        kv_grow_with_sides(&replica->kv, &job->table, computed + 1);
        heap_replace_top(&steady->changes, &job->change, next_change(replica, job, computed + 1));
    }
}

void steady_refresh(Replica *replica, Job *job)
{
    if (job->state != JOB_STEADY) {
        return;
    }
    const SteadyDecode *steady = &replica->steady;
    const int32_t scheduled = (int32_t)(steady->scheduled - job->steady_scheduled);
    const int32_t emitted = (int32_t)(steady->emitted - job->steady_emitted);
    job->steady_scheduled = steady->scheduled;
    job->steady_emitted = steady->emitted;
    job->in_flight += scheduled - emitted;
    job->view.generated_tokens += emitted;
    job->view.computed_tokens += scheduled;
    if (has_sides(replica)) {
        return;
    }
    const int64_t held = blocks_for(replica, job->view.computed_tokens);
    if (draws_on_reserve(replica, job)) {
        job->view.reserved_blocks -= held - job->view.held_blocks;
    }
    job->view.held_blocks = held;
}

static void leave(Replica *replica, Job *job)
{
    steady_refresh(replica, job);
    count_job(replica, job, -1);
    heap_remove(&replica->steady.ends, &job->heap);
    if (heap_holds(&job->change)) {
        heap_remove(&replica->steady.changes, &job->change);
    }
    job->state = JOB_STEPPED;
    job->last_token = replica->clock;
}

static void materialize(Replica *replica, Job *job)
{
    leave(replica, job);
    if (job->in_flight > 0) {
        batch_append(replica, replica->current,
                     (BatchEntry){.job = job, .tokens = 1, .emits = true});
    }
}

static void insert_among_stepped(Replica *replica, Job *job)
{
    Link *previous = replica->stepped.last;
    while (previous != NULL &&
           OWNER_OF(previous, Job, second)->admitted_order > job->admitted_order) {
        previous = previous->previous;
    }
    list_insert_after(&replica->stepped, previous, &job->second);
}

void steady_drop(Replica *replica, Job *job)
{
    leave(replica, job);
    insert_among_stepped(replica, job);
}

void steady_materialize_next(Replica *replica)
{
    Job *job = OWNER_OF(replica->steady.ends.items[0].link, Job, heap);
    materialize(replica, job);
    insert_among_stepped(replica, job);
}

void steady_materialize_all(Replica *replica)
{
    const Heap *ends = &replica->steady.ends;
    if (ends->count == 0) {
        return;
    }
    while (ends->count > 0) { /* from the heap's end, where removal is free */
        materialize(replica, OWNER_OF(ends->items[ends->count - 1].link, Job, heap));
    }
    replica->stepped = (List){0};
    for (Link *link = replica->running.first; link != NULL; link = link->next) {
        list_append(&replica->stepped, &OWNER_OF(link, Job, place)->second);
    }
}
