#include "sim/engine/lockstep.h"

#include "sim/engine/fastpath/fast_forward.h"
#include "sim/engine/transfer.h"

typedef struct {
    Replica *replica;
    StepTime time;      /* of its own share of the current step */
    bool is_backlogged; /* its last free waiting pass left requests behind */
} Rank;

struct Lockstep {
    World *world;
    const EngineGroup *group;
    int32_t index; /* of its first rank */
    bool stepping;
    int64_t steps; /* that have ended since the ranks last woke */
    Instant clock;
    Ramp ramp;
    int64_t skippable_steps;
    Event step_end, form;
    Rank *end;
    Rank ranks[];
};

#define FOR_EACH_RANK(rank, lockstep)                                                              \
    for (Rank * (rank) = (lockstep)->ranks; (rank) < (lockstep)->end; (rank)++)

static bool has_batch(const Rank *rank)
{
    return batch_exists(rank->replica->current);
}

static bool has_requests(Lockstep *lockstep)
{
    FOR_EACH_RANK (rank, lockstep) {
        if (rank->replica->running.count + rank->replica->waiting > 0 || has_batch(rank)) {
            return true;
        }
    }
    return false;
}

static HeapKey form_key(const Lockstep *lockstep)
{
    return event_key(lockstep->world->events.now_ns, PHASE_FORM, lockstep->index);
}

/* ---- Starting a step ---- */

/* With `prefill_schedule_interval`, the ranks save their prefills for the same steps. */
static bool defers_prefills(const Lockstep *lockstep, const Rank *rank, int64_t step)
{
    const int32_t interval = lockstep->group->config.prefill_schedule_interval;
    if (interval <= 1 || step % interval == 0 || rank->is_backlogged) {
        return false;
    }
    const Link *oldest = rank->replica->running.first;
    return oldest != NULL && !job_is_prefilling(OWNER_OF(oldest, Job, place));
}

static void form_for(Lockstep *lockstep, Rank *rank, bool ahead)
{
    Replica *replica = rank->replica;
    replica->defers_prefills = defers_prefills(lockstep, rank, lockstep->steps + ahead);
    if (ahead) {
        form_batch(replica, replica->current->following, current_step_end(replica));
    } else {
        form_current_batch(replica);
    }
    rank->is_backlogged = !replica->defers_prefills && replica->waiting > 0;
    replica->defers_prefills = false;
}

/* The experts see the tokens of all ranks. A dummy batch has one, and is never the slowest. */
static void time_step(Lockstep *lockstep)
{
    StepShape dummy = {.sequences = 1, .tokens = 1, .smallest_rank_tokens = INT64_MAX};
    FOR_EACH_RANK (rank, lockstep) {
        const int64_t tokens = MAX(rank->replica->current->shape.tokens, 1);
        dummy.all_rank_tokens += tokens;
        dummy.largest_rank_tokens = MAX(dummy.largest_rank_tokens, tokens);
        dummy.smallest_rank_tokens = MIN(dummy.smallest_rank_tokens, tokens);
    }
    StepModel *model = step_model_of(lockstep->ranks->replica);
    int64_t slowest_ps = 0;
    FOR_EACH_RANK (rank, lockstep) {
        Batch *batch = rank->replica->current;
        if (batch_exists(batch)) {
            batch->shape.all_rank_tokens = dummy.all_rank_tokens;
            batch->shape.largest_rank_tokens = dummy.largest_rank_tokens;
            batch->shape.smallest_rank_tokens = dummy.smallest_rank_tokens;
            rank->time = step_model_time(model, &batch->shape);
            slowest_ps = MAX(slowest_ps, rank->time.time_ps + batch->extra_ps);
        }
    }
    lockstep->ramp.first_ps = slowest_ps > 0 ? slowest_ps : step_model_time(model, &dummy).time_ps;
    FOR_EACH_RANK (rank, lockstep) {
        rank->replica->current->time.time_ps = lockstep->ramp.first_ps;
    }
}

static void start_step(Lockstep *lockstep)
{
    const int64_t now_ns = lockstep->world->events.now_ns;
    if (lockstep->clock.ns < now_ns) {
        lockstep->clock = (Instant){now_ns, 0};
    }
    bool any_batch = false;
    FOR_EACH_RANK (rank, lockstep) {
        Replica *replica = rank->replica;
        replica->clock = lockstep->clock;
        if (!has_batch(rank) && (replica->queue_changed || replica->running.count > 0) &&
            is_making_progress(replica)) {
            form_for(lockstep, rank, false);
        }
        any_batch |= has_batch(rank);
    }
    const int32_t check_steps = lockstep->group->scheduler->idle_check_steps;
    lockstep->stepping =
        any_batch ||
        (check_steps > 1 && (lockstep->steps % check_steps != 0 || has_requests(lockstep)));
    if (!lockstep->stepping) {
        lockstep->steps = 0;
        return;
    }
    time_step(lockstep);
    FOR_EACH_RANK (rank, lockstep) {
        if (has_batch(rank) && rank->replica->engine->async_scheduling &&
            is_making_progress(rank->replica)) {
            form_for(lockstep, rank, true);
        }
    }
}

static void schedule_timers(Lockstep *lockstep)
{
    FOR_EACH_RANK (rank, lockstep) {
        schedule_timer(rank->replica);
    }
}

static void form_all_fires(Event *event)
{
    Lockstep *lockstep = OWNER_OF(event, Lockstep, form);
    start_step(lockstep);
    schedule_timers(lockstep);
    lockstep_reschedule(lockstep);
}

/* ---- Ending steps ---- */

static void end_steps_together(Lockstep *lockstep)
{
    lockstep->clock = instant_after(lockstep->clock, lockstep->ramp.first_ps);
    lockstep->steps++;
    lockstep->stepping = false;
    lockstep->skippable_steps = 0;
    FOR_EACH_RANK (rank, lockstep) {
        Replica *replica = rank->replica;
        replica->skippable_steps = 0;
        if (has_batch(rank)) {
            end_step(replica);
            continue;
        }
        replica->tally.dummy_steps++;
        if (replica->read.count > 0) {
            replica_tally_idle(replica);
            release_read_jobs(replica);
        }
    }
    schedule_timers(lockstep);
    events_set(&lockstep->world->events, &lockstep->form, form_key(lockstep));
}

static void skip_together(Lockstep *lockstep, int64_t steps)
{
    const Ramp ramp = lockstep->ramp;
    lockstep->clock = ramp_end(ramp, lockstep->clock, steps);
    lockstep->ramp.first_ps += steps * ramp.rise_ps;
    lockstep->steps += steps;
    lockstep->skippable_steps -= steps;
    FOR_EACH_RANK (rank, lockstep) {
        Replica *replica = rank->replica;
        if (has_batch(rank)) {
            rank->time.time_ps += steps * rank->time.ps_per_context_token * replica->steady.jobs;
            fast_forward(replica, ramp, steps);
        } else {
            replica->tally.dummy_steps += steps;
            replica->skippable_steps -= steps;
            replica->clock = lockstep->clock;
            replica->current->time.time_ps = lockstep->ramp.first_ps;
        }
    }
}

static void step_end_all_fires(Event *event)
{
    Lockstep *lockstep = OWNER_OF(event, Lockstep, step_end);
    if (lockstep->skippable_steps > 0) {
        skip_together(lockstep, lockstep->skippable_steps);
    }
    end_steps_together(lockstep);
}

void lockstep_catch_up(Lockstep *lockstep)
{
    Events *events = &lockstep->world->events;
    const bool formed_now = heap_key_less(form_key(lockstep), events->reached);
    const int64_t steps = ramp_steps_before(lockstep->ramp, lockstep->clock,
                                            lockstep->skippable_steps, events->now_ns + formed_now);
    if (steps > 0) {
        skip_together(lockstep, steps);
    }
    if (lockstep->skippable_steps > 0 &&
        instant_after(lockstep->clock, lockstep->ramp.first_ps).ns == events->now_ns) {
        events_cancel(events, &lockstep->step_end);
        end_steps_together(lockstep);
    }
}

/* ---- Fast-forward ---- */

static int64_t own_rise_ps(const Rank *rank)
{
    return rank->time.ps_per_context_token * rank->replica->steady.jobs;
}

/* The step follows the slowest rank's line, until a steeper one crosses it. */
static int64_t plan_fast_forward(Lockstep *lockstep)
{
    int64_t steps = INT32_MAX;
    int64_t jobs = 1;
    lockstep->ramp.rise_ps = 0;
    FOR_EACH_RANK (rank, lockstep) {
        const Replica *replica = rank->replica;
        if (replica->stepped.count + replica->read.count > 0 || replica->queue_changed ||
            (has_batch(rank) && !is_steady(replica))) {
            return 0;
        }
        if (has_batch(rank) && rank->time.time_ps == lockstep->ramp.first_ps) {
            lockstep->ramp.rise_ps = MAX(lockstep->ramp.rise_ps, own_rise_ps(rank));
        }
    }
    FOR_EACH_RANK (rank, lockstep) {
        if (!has_batch(rank)) {
            continue;
        }
        const int64_t gain_ps = own_rise_ps(rank) - lockstep->ramp.rise_ps;
        if (gain_ps > 0) {
            steps = MIN(steps, (lockstep->ramp.first_ps - rank->time.time_ps) / gain_ps);
        }
        steps = steady_steps_ahead(rank->replica, &rank->time, steps);
        jobs = MAX(jobs, rank->replica->steady.jobs);
    }
    if (!has_requests(lockstep)) {
        const int32_t check_steps = lockstep->group->scheduler->idle_check_steps;
        steps = check_steps - 1 - lockstep->steps % check_steps;
    }
    return ramp_safe_steps(lockstep->ramp, jobs, steps);
}

void lockstep_reschedule(Lockstep *lockstep)
{
    Events *events = &lockstep->world->events;
    if (heap_holds(&lockstep->form.link)) {
        return;
    }
    if (!lockstep->stepping) {
        FOR_EACH_RANK (rank, lockstep) {
            if (rank->replica->queue_changed) {
                events_set(events, &lockstep->form, form_key(lockstep));
            }
        }
        return;
    }
    const int64_t steps = lockstep->group->config.plain_walk ? 0 : plan_fast_forward(lockstep);
    lockstep->skippable_steps = steps;
    FOR_EACH_RANK (rank, lockstep) {
        rank->replica->skippable_steps = steps;
    }
    const Instant end = ramp_end(lockstep->ramp, lockstep->clock, steps + 1);
    events_set(events, &lockstep->step_end, event_key(end.ns, PHASE_OUTPUT, lockstep->index));
}

/* ---- The ranks ---- */

void lockstep_join(Replica *const *ranks)
{
    const size_t count = (size_t)ranks[0]->group->ranks;
    Lockstep *lockstep = arena_alloc(ranks[0]->arena, 1, sizeof(Lockstep) + count * sizeof(Rank));
    lockstep->world = ranks[0]->world;
    lockstep->group = ranks[0]->group;
    lockstep->index = ranks[0]->index;
    lockstep->step_end.fire = step_end_all_fires;
    lockstep->form.fire = form_all_fires;
    lockstep->end = lockstep->ranks + count;
    for (size_t i = 0; i < count; i++) {
        lockstep->ranks[i].replica = ranks[i];
        ranks[i]->lockstep = lockstep;
    }
}

void lockstep_stop(Lockstep *lockstep)
{
    events_cancel(&lockstep->world->events, &lockstep->step_end);
    events_cancel(&lockstep->world->events, &lockstep->form);
}

bool lockstep_is_stepping(const Lockstep *lockstep)
{
    return lockstep->stepping;
}

bool lockstep_is_between_steps(const Lockstep *lockstep)
{
    return lockstep->steps > 0 && !lockstep->stepping;
}
