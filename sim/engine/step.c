/* A replica's loop: form a batch, run it, process its outputs. Under async scheduling the next
 * batch forms when the current one starts. */
#include "sim/engine/fastpath/fast_forward.h"
#include "sim/engine/lockstep.h"
#include "sim/engine/transfer.h"

/* Far more than any run that is getting somewhere has between two output tokens. */
#define MAX_PREEMPTIONS_PER_TOKEN 1000000

void form_batch(Replica *replica, Batch *batch, Instant start)
{
    batch->entries.count = 0;
    batch->preempted = 0;
    batch->budget_tokens = replica->engine->max_num_batched_tokens;
    replica->forming = batch;
    Published *published = &replica->published;
    if (!published->is_stale) {
        published->stale_backlog = MIN(published->backlog, replica->waiting);
        published->stale_free_blocks = pool_of(replica)->free_blocks;
    }
    replica->kv.step_order = pool_of(replica)->acts;
    replica->group->scheduler->fill_batch(replica, batch);
    batch_seal(replica, batch, start);
    published->backlog = replica->waiting;
    published->is_stale |= batch->shape.prefill_tokens > 0;
    tally_blocks(&replica->tally, replica_active_blocks(replica), pool_of(replica)->free_blocks);
}

bool is_making_progress(Replica *replica)
{
    if (replica->preemptions_since_token <= MAX_PREEMPTIONS_PER_TOKEN) {
        return true;
    }
    replica->world->failed = true;
    return FAIL(replica->world->error,
                "policy %.200s preempts requests again and again, and none gets a token: its "
                "victim component must spare the oldest running request",
                replica->world->config.policy);
}

void form_current_batch(Replica *replica)
{
    Batch *current = replica->current;
    if (replica->group->tallies_idle) {
        replica_tally_idle(replica);
    }
    if (replica->clock.ns < now_of(replica)) {
        replica->clock = (Instant){now_of(replica), 0};
    }
    do { /* an empty batch takes no time */
        form_batch(replica, current, replica->clock);
    } while (!batch_exists(current) && (current->preempted > 0 || release_read_jobs(replica)) &&
             is_making_progress(replica));
}

static ALWAYS_INLINE void start_step(Replica *replica)
{
    Batch *current = replica->current;
    if (!is_making_progress(replica)) {
        return;
    }
    if (replica->pipeline != NULL) {
        pipeline_fill(replica);
        return;
    }
    if (!batch_exists(current)) {
        form_current_batch(replica);
    }
    if (batch_exists(current) && replica->engine->async_scheduling) {
        form_batch(replica, current->following, current_step_end(replica));
    }
}

ALWAYS_INLINE void end_step(Replica *replica)
{
    Batch *ended = replica->current;
    tally_steps(&replica->tally, 1, ended->time.time_ps, replica_active_blocks(replica),
                replica->kv.reserved_blocks, replica->wait);
    replica->clock = current_step_end(replica);
    replica->idle_since_ns = replica->clock.ns;
    replica->published.is_stale = false;
    process_outputs(replica, ended);
    release_read_jobs(replica);
    if (replica->pipeline != NULL) {
        pipeline_batch_ended(replica, ended);
    }
    ended->shape.tokens = 0;
    ended->entries.count = 0;
    replica->current = ended->following;
}

static HeapKey form_key(const Replica *replica)
{
    return event_key(now_of(replica), PHASE_FORM, replica->index);
}

static void set_timer(Replica *replica, int64_t due_ns)
{
    Events *events = &replica->world->events;
    const HeapKey key = event_key(MAX(due_ns, now_of(replica)), PHASE_TIMER, replica->index);
    if (!heap_holds(&replica->timer.link) ||
        events->heap.items[replica->timer.link.place - 1].key.major != key.major) {
        events_set(events, &replica->timer, key);
    }
}

/* Timers sleep while the replica has no requests, so that a long gap costs nothing. */
inline void schedule_timer(Replica *replica)
{
    int64_t due_ns = MIN(replica->policy.next_timer_ns, replica->forecast.due_ns);
    if (replica->loading.count > 0) {
        due_ns = MIN(due_ns, replica->loading.items[0].key.major);
    }
    if (due_ns == KVSIM_NEVER || replica->running.count + replica->waiting == 0) {
        events_cancel(&replica->world->events, &replica->timer);
    } else {
        set_timer(replica, due_ns);
    }
}

ALWAYS_INLINE void replica_reschedule(Replica *replica)
{
    Events *events = &replica->world->events;
    schedule_timer(replica);
    if (replica->lockstep != NULL) {
        lockstep_reschedule(replica->lockstep);
        return;
    }
    if (heap_holds(&replica->form.link)) {
        return;
    }
    if (batch_exists(replica->current)) {
        const int64_t steps = replica->stepped.count == 0 ? fast_forward_steps(replica) : 0;
        replica->skippable_steps = steps;
        const Instant end = steps > 0 ? ramp_end(ramp_of(replica), replica->clock, steps + 1)
                                      : current_step_end(replica);
        events_set(events, &replica->step_end, event_key(end.ns, PHASE_OUTPUT, replica->index));
    } else if (replica->queue_changed) {
        events_set(events, &replica->form, form_key(replica));
    }
}

ALWAYS_INLINE void form_fires(Event *event)
{
    Replica *replica = OWNER_OF(event, Replica, form);
    start_step(replica);
    replica_reschedule(replica);
}

void step_end_fires(Event *event)
{
    Replica *replica = OWNER_OF(event, Replica, step_end);
    Events *events = &replica->world->events;
    if (replica->skippable_steps > 0) {
        fast_forward(replica, ramp_of(replica), replica->skippable_steps);
    }
    end_step(replica);
    schedule_timer(replica);
    if (events_all_after(events, now_of(replica))) { /* spares the heap a round trip */
        events_reach(events, form_key(replica));
        form_fires(&replica->form);
    } else {
        events_set(events, &replica->form, form_key(replica));
    }
}

void replica_catch_up(Replica *replica)
{
    if (replica->skippable_steps == 0) {
        return;
    }
    if (replica->lockstep != NULL) {
        lockstep_catch_up(replica->lockstep);
        return;
    }
    Events *events = &replica->world->events;
    const bool formed_now = heap_key_less(form_key(replica), events->reached);
    const Ramp ramp = ramp_of(replica);
    const int64_t steps = ramp_steps_before(ramp, replica->clock, replica->skippable_steps,
                                            now_of(replica) + formed_now);
    if (steps > 0) {
        fast_forward(replica, ramp, steps);
    }
    if (replica->skippable_steps > 0 && current_step_end(replica).ns == now_of(replica)) {
        /* This step's outputs came before the present event, and the next batch comes after. */
        replica->skippable_steps = 0;
        events_cancel(events, &replica->step_end);
        end_step(replica);
        events_set(events, &replica->form, form_key(replica));
    }
}

int64_t replica_next_unseen_step_ns(const Replica *replica)
{
    return replica->skippable_steps > 0 ? current_step_end(replica).ns : KVSIM_NEVER;
}
