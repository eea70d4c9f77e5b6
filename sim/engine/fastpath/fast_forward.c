#include "sim/engine/fastpath/fast_forward.h"

#include "sim/engine/fastpath/steady_decode.h"

static bool holds_only_steady(const Replica *replica, const Batch *batch)
{
    if (!batch->plain || batch->shape.tokens != replica->steady.jobs) {
        return false;
    }
    for (size_t i = 0; i < batch->entries.count; i++) {
        if (batch->entries.items[i].job != NULL) {
            return false;
        }
    }
    return true;
}

ALWAYS_INLINE bool is_steady(const Replica *replica)
{
    return replica->steady.jobs > 0 && !replica->queue_changed && replica->stall_until_ns == 0 &&
           holds_only_steady(replica, replica->forming) &&
           (replica->forming == replica->current || holds_only_steady(replica, replica->current));
}

static int64_t steps_with_free_blocks(const Replica *replica, int64_t max_steps)
{
    const SteadyDecode *steady = &replica->steady;
    const int32_t block_size = replica->engine->block_size;
    const int64_t per_cycle = steady->jobs - steady->reserved_jobs;
    const int64_t free_blocks = replica->kv.pool.free_blocks;
    if (per_cycle == 0 || free_blocks * block_size >= per_cycle * (max_steps + block_size)) {
        return max_steps;
    }
    int64_t steps = free_blocks / per_cycle * block_size;
    int64_t left = free_blocks % per_cycle;
    for (int32_t slot = steady->slot; steps < max_steps && steady->from_free[slot] <= left;
         steps++) {
        left -= steady->from_free[slot];
        slot = slot + 1 < block_size ? slot + 1 : 0;
    }
    return MIN(steps, max_steps);
}

/* Free blocks must neither run out nor rise to where the queue would be tried again. A group frees
 * blocks as often as it takes them, so each job's can add one at most, and those that it takes from
 * a reservation. */
static int64_t steps_within_bounds(const Replica *replica, int64_t steps)
{
    const KvLayout *layout = &replica->kv.layout;
    const int64_t jobs = replica->steady.jobs;
    const int64_t free_blocks = replica->kv.pool.free_blocks;
    const int64_t freed_blocks = jobs * layout->side_count + replica->kv.reserved_blocks;
    const int64_t unchanged =
        replica->steady.changes.items[0].key.major - replica->steady.scheduled;
    if (replica->waiting > 0 && free_blocks >= replica->retry_free_blocks - freed_blocks) {
        return free_blocks < replica->retry_free_blocks ? MIN(steps, unchanged) : 0;
    }
    while (steps > unchanged && jobs * kv_max_growth_blocks(layout, steps) > free_blocks) {
        steps = MAX(steps / 2, unchanged);
    }
    return steps;
}

ALWAYS_INLINE int64_t steady_steps_ahead(const Replica *replica, const StepTime *line,
                                         int64_t max_steps)
{
    const SteadyDecode *steady = &replica->steady;
    int64_t steps = MIN(steady->ends.items[0].key.major - steady->scheduled, max_steps);
    const int64_t tokens_on_line = line->last_context_tokens - steady->context_tokens;
    if (steps * steady->jobs > tokens_on_line) {
        steps = MAX(tokens_on_line, 0) / steady->jobs;
    }
    return has_sides(replica) ? steps_within_bounds(replica, steps)
                              : steps_with_free_blocks(replica, steps);
}

ALWAYS_INLINE int64_t fast_forward_steps(const Replica *replica)
{
    const Batch *last = replica->forming;
    const Ramp ramp = ramp_of(replica);
    if (!is_steady(replica) ||
        (last != replica->current && ramp.first_ps + ramp.rise_ps != last->time.time_ps)) {
        return 0;
    }
    return ramp_safe_steps(ramp, replica->steady.jobs,
                           steady_steps_ahead(replica, &last->time, INT64_MAX));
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
} CycleSums;

static inline CycleSums sums_up_to(const Replica *replica, const int32_t *needs, CycleSums sums,
                                   int64_t steps)
{
    const int64_t cycle = replica->engine->block_size;
    for (; sums.steps < steps; sums.steps++) {
        const int64_t slot = replica->steady.slot + sums.steps;
        sums.sum += sums.taken;
        sums.sum_of_sums += sums.sum;
        sums.taken += needs[slot < cycle ? slot : slot - cycle];
    }
    return sums;
}

/* The sum of taken(r) x r. */
static int64_t moment_of(CycleSums sums)
{
    return sums.steps * sums.sum - sums.sum_of_sums;
}

/* Step i = q x block_size + r runs with q x per_cycle + taken(r) more blocks than the first, and
 * lasts first + i x rise. The sums are over the whole cycles, and then over the rest. */
static Growth growth_over(const Replica *replica, Ramp ramp, const int32_t *needs,
                          int64_t per_cycle, int64_t steps)
{
    const int64_t cycle = replica->engine->block_size;
    const int64_t cycles = (uint32_t)steps / (uint32_t)cycle;
    const CycleSums rest = sums_up_to(replica, needs, (CycleSums){0}, steps - cycles * cycle);
    int64_t block_steps = rest.sum;
    int64_t block_steps_by_i = moment_of(rest);
    if (cycles > 0) {
        const CycleSums whole = sums_up_to(replica, needs, rest, cycle);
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
        .block_ps = (Wide)block_steps * ramp.first_ps + (Wide)block_steps_by_i * ramp.rise_ps,
    };
}

static void take_blocks(Replica *replica, Ramp ramp, int64_t steps)
{
    const SteadyDecode *steady = &replica->steady;
    ReplicaTally *tally = &replica->tally;
    tally_steps(tally, steps, ramp_time_ps(ramp, steps), replica_active_blocks(replica),
                replica->kv.reserved_blocks, replica->wait);
    const Growth free =
        growth_over(replica, ramp, steady->from_free, steady->jobs - steady->reserved_jobs, steps);
    pool_take(pool_of(replica), free.blocks);
    tally->active_block_ps += free.block_ps;
    if (steady->reserved_jobs > 0) {
        const Growth reserve =
            growth_over(replica, ramp, steady->from_reserve, steady->reserved_jobs, steps);
        replica->kv.reserved_blocks -= reserve.blocks;
        tally->active_block_ps += reserve.block_ps;
        tally->reserved_block_ps -= reserve.block_ps;
    }
    tally_blocks(tally, replica_active_blocks(replica), pool_of(replica)->free_blocks);
}

/* The batch that `scheduled` counts next forms when the first of the steps has ended. */
static void take_and_free_blocks(Replica *replica, Ramp ramp, int64_t steps)
{
    SteadyDecode *steady = &replica->steady;
    const int64_t origin = steady->scheduled;
    for (int64_t ended = 0, tallied_ps = 0; ended < steps;) {
        const int64_t until = MIN(steady->changes.items[0].key.major - origin + 1, steps);
        const int64_t until_ps = ramp_time_ps(ramp, until);
        tally_steps(&replica->tally, until - ended, until_ps - tallied_ps,
                    replica_active_blocks(replica), replica->kv.reserved_blocks, replica->wait);
        ended = until;
        tallied_ps = until_ps;
        steady->scheduled = origin + ended;
        steady_apply_changes(replica, INT64_MAX);
        tally_blocks(&replica->tally, replica_active_blocks(replica),
                     pool_of(replica)->free_blocks);
    }
    steady->scheduled = origin;
}

static void advance_batch(Batch *batch, Ramp ramp, int64_t steps, int64_t jobs)
{
    batch->time.time_ps += steps * ramp.rise_ps;
    batch->shape.context_tokens += steps * jobs;
}

void fast_forward(Replica *replica, Ramp ramp, int64_t steps)
{
    SteadyDecode *steady = &replica->steady;
    replica->tally.output_tokens += steps * steady->jobs;
    if (steady->measured_jobs > 0) {
        histogram_add_series(replica->world->recorder.itl_ps, ramp.first_ps, ramp.rise_ps, steps,
                             steady->measured_jobs);
    }
    if (has_sides(replica)) {
        take_and_free_blocks(replica, ramp, steps);
    } else {
        take_blocks(replica, ramp, steps);
    }
    replica->clock = ramp_end(ramp, replica->clock, steps);
    replica->skippable_steps -= steps;
    replica->formed_batches += steps;
    advance_batch(replica->current, ramp, steps, steady->jobs);
    if (replica->forming != replica->current) {
        advance_batch(replica->forming, ramp, steps, steady->jobs);
    }
    steady->slot =
        (int32_t)((uint32_t)(steady->slot + steps) % (uint32_t)replica->engine->block_size);
    steady->scheduled += steps;
    steady->emitted += steps;
    steady->context_tokens += steps * steady->jobs;
}
