/* A replica's loop: form a batch, run it, process its outputs. Under async scheduling the next
 * batch forms when the current one starts. */
#include "sim/engine/fastpath/fast_forward.h"
#include "sim/engine/fastpath/steady_decode.h"

/* Far more than any run that is getting somewhere has between two output tokens. */
#define MOST_FRUITLESS_PREEMPTIONS 1000000

static bool head_is_swapped(const Replica *replica)
{
    const Job *head = queue_after(&replica->queue, NULL);
    return head != NULL && head->view.swapped_tokens > 0;
}

/* Decoding only uses blocks up, so a pass that admitted no one would admit no one again until the
 * queue, the pool or the budget changes. It is not repeated until then. */
static inline void admit_waiting(Replica *replica, Batch *batch, bool swapped_only)
{
    if (replica->waiting == 0 && replica->wait == KVSIM_WAIT_NONE) {
        replica->queue_changed = false;
    } else if (replica->queue_changed || batch->budget_tokens != replica->budget_at_last_pass) {
        replica->budget_at_last_pass = batch->budget_tokens;
        run_waiting_pass(replica, batch, swapped_only);
    }
}

/* Running requests go first; a step that preempts admits no one. */
static void fill_mixed_batch(Replica *replica, Batch *batch, bool swapped_only)
{
    continue_running(replica, batch);
    if (batch->preempted == 0) {
        admit_waiting(replica, batch, swapped_only);
    }
}

/* vLLM V0: all prefill if any prompt can start, else all decode. No prompt starts while a request
 * is swapped out. */
static void fill_prefill_first_batch(Replica *replica, Batch *batch)
{
    if (head_is_swapped(replica)) {
        fill_mixed_batch(replica, batch, true);
        const bool empty = replica->running.count == 0 && batch->preempted == 0;
        replica->queue_changed |= empty || !head_is_swapped(replica);
        if (!empty) {
            return;
        }
    }
    admit_waiting(replica, batch, false);
    replica->queue_changed |= replica->running.count > 0 && head_is_swapped(replica);
    if (batch->entries.count > 0) {
        cruise_land_all(replica);
    } else {
        continue_running(replica, batch);
    }
}

static void form_batch(Replica *replica, Batch *batch, Instant start)
{
    batch->entries.count = 0;
    batch->preempted = 0;
    batch->budget_tokens = replica->engine->max_num_batched_tokens;
    if (replica->engine->prefill_first) {
        fill_prefill_first_batch(replica, batch);
    } else {
        fill_mixed_batch(replica, batch, false);
    }
    batch_seal(replica, batch, start);
    tally_blocks(&replica->tally, replica_active_blocks(replica), pool_of(replica)->free_blocks);
}

static bool is_making_progress(Replica *replica)
{
    if (replica->fruitless_preemptions <= MOST_FRUITLESS_PREEMPTIONS) {
        return true;
    }
    replica->world->failed = true;
    return FAIL(replica->world->error,
                "policy %.200s preempts requests again and again, and none gets a token: its "
                "victim part must spare the oldest running request",
                replica->world->config.policy);
}

static Instant current_step_end(const Replica *replica)
{
    return instant_after(replica->clock, replica->current->time.time_ps);
}

static void start_step(Replica *replica)
{
    Batch *current = replica->current;
    if (!is_making_progress(replica)) {
        return;
    }
    if (!batch_exists(current)) {
        if (replica->clock.ns < now_of(replica)) {
            replica->clock = (Instant){now_of(replica), 0};
        }
        do { /* an empty batch takes no time */
            form_batch(replica, current, replica->clock);
        } while (!batch_exists(current) && current->preempted > 0 && is_making_progress(replica));
    }
    if (batch_exists(current) && replica->engine->async_scheduling) {
        form_batch(replica, replica->next, current_step_end(replica));
    }
}

static void end_step(Replica *replica)
{
    Batch *ended = replica->current;
    tally_steps(&replica->tally, 1, ended->time.time_ps, replica_active_blocks(replica),
                replica->reserved_blocks, replica->wait);
    replica->clock = current_step_end(replica);
    process_outputs(replica, ended);
    ended->shape.tokens = 0;
    ended->entries.count = 0;
    if (replica->engine->async_scheduling) {
        replica->current = replica->next;
        replica->next = ended;
    }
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
static inline void schedule_timer(Replica *replica)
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

void replica_reschedule(Replica *replica)
{
    Events *events = &replica->world->events;
    schedule_timer(replica);
    if (heap_holds(&replica->form.link)) {
        return;
    }
    if (batch_exists(replica->current)) {
        replica->quiet_steps = replica->walked.count == 0 ? quiet_step_count(replica) : 0;
        const Instant end = replica->quiet_steps > 0
                                ? quiet_end_of(replica, replica->quiet_steps + 1)
                                : current_step_end(replica);
        events_set(events, &replica->step_end, event_key(end.ns, PHASE_OUTPUT, replica->index));
    } else if (replica->queue_changed) {
        events_set(events, &replica->form, form_key(replica));
    }
}

void form_fires(Event *event)
{
    Replica *replica = OWNER_OF(event, Replica, form);
    start_step(replica);
    replica_reschedule(replica);
}

void step_end_fires(Event *event)
{
    Replica *replica = OWNER_OF(event, Replica, step_end);
    Events *events = &replica->world->events;
    if (replica->quiet_steps > 0) {
        quiet_skip(replica, replica->quiet_steps);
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
    if (replica->quiet_steps == 0) {
        return;
    }
    Events *events = &replica->world->events;
    const bool formed_now = heap_key_less(form_key(replica), events->reached);
    const int64_t steps = quiet_steps_before(replica, now_of(replica) + formed_now);
    if (steps > 0) {
        quiet_skip(replica, steps);
    }
    if (replica->quiet_steps > 0 && current_step_end(replica).ns == now_of(replica)) {
        /* This step's outputs came before the present event, and the next batch comes after. */
        replica->quiet_steps = 0;
        events_cancel(events, &replica->step_end);
        end_step(replica);
        events_set(events, &replica->form, form_key(replica));
    }
}
