#include "sim/engine/fastpath/fast_forward.h"

#include <math.h>

/* These keep a stretch's sums within 64 bits. A longer one is taken in parts. */
#define MOST_JOBS_BY_STEPS_CUBED 1e18
#define LONGEST_STRETCH_PS 1e18

static Batch *last_formed(const Replica *replica)
{
    return replica->engine->async_scheduling ? replica->next : replica->current;
}

/* How much longer each step is than the one before. */
static int64_t rise_ps(const Replica *replica)
{
    return last_formed(replica)->time.ps_per_context_token * replica->cruise.jobs;
}

static bool holds_only_cruisers(const Replica *replica, const Batch *batch)
{
    if (!batch->plain || batch->shape.tokens != replica->cruise.jobs) {
        return false;
    }
    for (size_t i = 0; i < batch->entries.count; i++) {
        if (batch->entries.items[i].job != NULL) {
            return false;
        }
    }
    return true;
}

static bool is_quiet(const Replica *replica)
{
    const Batch *last = last_formed(replica);
    if (replica->cruise.jobs == 0 || replica->queue_changed || replica->stall_until_ns != 0 ||
        !holds_only_cruisers(replica, last)) {
        return false;
    }
    return last == replica->current ||
           (holds_only_cruisers(replica, replica->current) &&
            replica->current->time.time_ps + rise_ps(replica) == last->time.time_ps);
}

static int64_t steps_with_free_blocks(const Replica *replica, int64_t most_steps)
{
    const Cruise *cruise = &replica->cruise;
    const int32_t block_size = replica->engine->block_size;
    const int64_t per_cycle = cruise->jobs - cruise->reserved_jobs;
    const int64_t free_blocks = replica->policy.pool.free_blocks;
    if (per_cycle == 0 || free_blocks * block_size >= per_cycle * (most_steps + block_size)) {
        return most_steps;
    }
    int64_t steps = free_blocks / per_cycle * block_size;
    int64_t left = free_blocks % per_cycle;
    for (int32_t slot = cruise->slot; steps < most_steps && cruise->from_free[slot] <= left;
         steps++) {
        left -= cruise->from_free[slot];
        slot = slot + 1 < block_size ? slot + 1 : 0;
    }
    return MIN(steps, most_steps);
}

static bool is_too_long(const Replica *replica, double steps)
{
    const double last_ps =
        (double)last_formed(replica)->time.time_ps + steps * (double)rise_ps(replica);
    return (steps + 1) * last_ps > LONGEST_STRETCH_PS ||
           (double)replica->cruise.jobs * steps * steps * steps > MOST_JOBS_BY_STEPS_CUBED;
}

int64_t quiet_step_count(const Replica *replica)
{
    if (!is_quiet(replica)) {
        return 0;
    }
    const Cruise *cruise = &replica->cruise;
    const StepTime *time = &last_formed(replica)->time;
    int64_t steps = cruise->landings.items[0].key.major - cruise->scheduled;
    const int64_t tokens_on_line = time->last_context_tokens - cruise->context_tokens;
    if (steps * cruise->jobs > tokens_on_line) {
        steps = MAX(tokens_on_line, 0) / cruise->jobs;
    }
    steps = steps_with_free_blocks(replica, steps);
    while (steps > 0 && is_too_long(replica, (double)steps)) {
        steps /= 2;
    }
    return steps;
}

static int64_t triangle(int64_t count)
{
    return count * (count - 1) / 2;
}

static int64_t time_of_steps_ps(const Replica *replica, int64_t steps)
{
    return steps * replica->current->time.time_ps + triangle(steps) * rise_ps(replica);
}

Instant quiet_end_of(const Replica *replica, int64_t steps)
{
    return instant_after(replica->clock, time_of_steps_ps(replica, steps));
}

int64_t quiet_steps_before(const Replica *replica, int64_t time_ns)
{
    const int64_t within_ps = ps_between(replica->clock, (Instant){time_ns, 0});
    if (replica->current->time.time_ps >= within_ps) {
        return 0;
    }
    /* The root of the quadratic, corrected for rounding. */
    const double rise = (double)rise_ps(replica);
    const double first = (double)replica->current->time.time_ps - rise / 2;
    const double root =
        2 * (double)within_ps / (first + sqrt(first * first + 2 * rise * (double)within_ps));
    int64_t steps = (int64_t)MIN(root, (double)replica->quiet_steps);
    while (time_of_steps_ps(replica, steps) >= within_ps) {
        steps--;
    }
    while (steps < replica->quiet_steps && time_of_steps_ps(replica, steps + 1) < within_ps) {
        steps++;
    }
    return steps;
}

typedef struct {
    int64_t blocks; /* taken by the end */
    Wide block_ps;  /* each of them, times how long it has been held */
} Growth;

/* Over the first `steps` of a cycle, where taken(r) is the sum of the first r needs. */
typedef struct {
    int64_t steps;
    int64_t taken;       /* taken(steps) */
    int64_t sum;         /* of taken(r) */
    int64_t sum_of_sums; /* of taken(r) x (steps - r) */
} Sums;

static inline Sums sums_up_to(const Replica *replica, const int32_t *needs, Sums sums,
                              int64_t steps)
{
    const int64_t cycle = replica->engine->block_size;
    for (; sums.steps < steps; sums.steps++) {
        const int64_t slot = replica->cruise.slot + sums.steps;
        sums.sum += sums.taken;
        sums.sum_of_sums += sums.sum;
        sums.taken += needs[slot < cycle ? slot : slot - cycle];
    }
    return sums;
}

/* The sum of taken(r) x r. */
static int64_t moment_of(Sums sums)
{
    return sums.steps * sums.sum - sums.sum_of_sums;
}

/* Step i = q x block_size + r runs with q x per_cycle + taken(r) more blocks than the first, and
 * lasts first + i x rise. The sums are over the whole cycles, and then over the rest. */
static Growth growth_over(const Replica *replica, const int32_t *needs, int64_t per_cycle,
                          int64_t steps)
{
    const int64_t cycle = replica->engine->block_size;
    const int64_t cycles = (uint32_t)steps / (uint32_t)cycle;
    const Sums rest = sums_up_to(replica, needs, (Sums){0}, steps - cycles * cycle);
    int64_t block_steps = rest.sum;
    int64_t block_steps_by_i = moment_of(rest);
    if (cycles > 0) {
        const Sums whole = sums_up_to(replica, needs, rest, cycle);
        const int64_t sum_q = triangle(cycles);
        const int64_t sum_q_squared = sum_q * (2 * cycles - 1) / 3;
        block_steps += per_cycle * (cycle * sum_q + cycles * rest.steps) + cycles * whole.sum;
        block_steps_by_i +=
            per_cycle * (sum_q_squared * cycle * cycle + sum_q * triangle(cycle) +
                         cycles * (cycles * cycle * rest.steps + triangle(rest.steps))) +
            cycle * (sum_q * whole.sum + cycles * rest.sum) + cycles * moment_of(whole);
    }
    return (Growth){
        .blocks = cycles * per_cycle + rest.taken,
        .block_ps = (Wide)block_steps * replica->current->time.time_ps +
                    (Wide)block_steps_by_i * rise_ps(replica),
    };
}

static void take_blocks(Replica *replica, int64_t steps)
{
    const Cruise *cruise = &replica->cruise;
    Tally *tally = &replica->tally;
    const Growth free =
        growth_over(replica, cruise->from_free, cruise->jobs - cruise->reserved_jobs, steps);
    pool_take(pool_of(replica), free.blocks);
    tally->active_block_ps += free.block_ps;
    if (cruise->reserved_jobs > 0) {
        const Growth reserve =
            growth_over(replica, cruise->from_reserve, cruise->reserved_jobs, steps);
        replica->reserved_blocks -= reserve.blocks;
        tally->active_block_ps += reserve.block_ps;
        tally->reserved_block_ps -= reserve.block_ps;
    }
    tally_blocks(tally, replica_active_blocks(replica), pool_of(replica)->free_blocks);
}

void quiet_skip(Replica *replica, int64_t steps)
{
    Cruise *cruise = &replica->cruise;
    const int64_t rise = rise_ps(replica);
    const int64_t time_ps = time_of_steps_ps(replica, steps);
    tally_steps(&replica->tally, steps, time_ps, replica_active_blocks(replica),
                replica->reserved_blocks, replica->wait);
    replica->tally.output_tokens += steps * cruise->jobs;
    if (cruise->measured_jobs > 0) {
        histogram_add_series(replica->world->recorder.itl_ps, replica->current->time.time_ps, rise,
                             steps, cruise->measured_jobs);
    }
    take_blocks(replica, steps);

    replica->clock = instant_after(replica->clock, time_ps);
    replica->quiet_steps -= steps;
    replica->current->time.time_ps += steps * rise;
    replica->next->time.time_ps += steps * rise;
    cruise->slot =
        (int32_t)((uint32_t)(cruise->slot + steps) % (uint32_t)replica->engine->block_size);
    cruise->scheduled += steps;
    cruise->emitted += steps;
    cruise->context_tokens += steps * cruise->jobs;
}
