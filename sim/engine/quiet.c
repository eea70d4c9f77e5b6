#include "sim/engine/quiet.h"

#include <math.h>

/* Keeps a stretch's sums within 64 bits. A longer one is taken in parts. */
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
    if (replica->walked.count > 0 || replica->cruise.jobs == 0 || replica->queue_changed ||
        replica->stall_until_ns != 0 || !holds_only_cruisers(replica, last)) {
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
    const double rise = (double)rise_ps(replica);
    while (steps > 0 && (double)(steps + 1) * ((double)time->time_ps + (double)steps * rise) >
                            LONGEST_STRETCH_PS) {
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

/* Step i = q x block_size + r runs with q x per_cycle + taken(r) more blocks than the first, where
 * taken(r) is the sum of the first r needs, and lasts first + i x rise. */
static Growth growth_over(const Replica *replica, const int32_t *needs, int64_t per_cycle,
                          int64_t steps)
{
    const int64_t cycle = replica->engine->block_size;
    const int64_t cycles = (uint32_t)steps / (uint32_t)cycle;
    const int64_t rest = steps - cycles * cycle;
    int64_t taken = 0, sum = 0, moment = 0; /* taken(r), and its sums by 1 and by r */
    int64_t rest_taken = 0, rest_sum = 0, rest_moment = 0;
    int64_t slot = replica->cruise.slot;
    for (int64_t r = 0; r < MIN(cycle, steps + 1); r++) {
        if (r == rest) {
            rest_taken = taken, rest_sum = sum, rest_moment = moment;
        }
        sum += taken;
        moment += taken * r;
        taken += needs[slot];
        slot = slot + 1 < cycle ? slot + 1 : 0;
    }
    const int64_t sum_q = triangle(cycles);
    const Wide sum_q_squared = cycles < 1000000 ? (Wide)(sum_q * (2 * cycles - 1) / 3)
                                                : (Wide)sum_q * (2 * cycles - 1) / 3;
    const Wide block_steps =
        (Wide)per_cycle * (cycle * sum_q + cycles * rest) + (Wide)cycles * sum + rest_sum;
    const Wide by_cycles = sum_q_squared * cycle * cycle + (Wide)sum_q * triangle(cycle) +
                           (Wide)cycles * (cycles * cycle * rest + triangle(rest));
    const Wide block_steps_by_i = by_cycles * per_cycle + (Wide)(sum_q * cycle) * sum +
                                  (Wide)cycles * moment + (Wide)(cycles * cycle) * rest_sum +
                                  rest_moment;
    return (Growth){
        .blocks = cycles * per_cycle + rest_taken,
        .block_ps =
            block_steps * replica->current->time.time_ps + block_steps_by_i * rise_ps(replica),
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
