/* What one replica counts as it runs. Sums over time are exact integers, so that they do not depend
 * on how steps are grouped. */
#ifndef SIM_METRICS_TALLY_H
#define SIM_METRICS_TALLY_H

#include "sim/base/numbers.h"
#include "sim/kvsim.h"

typedef struct {
    Wide busy_ps[KVSIM_WAIT_COUNT]; /* by why the queue was held up meanwhile */
    Wide idle_ps[KVSIM_WAIT_COUNT]; /* likewise, for a replica that can wait with no batch */
    Wide bubble_ps; /* of the busy time, that for which pipeline stages stood empty */
    Wide active_block_ps, reserved_block_ps;
    double idle_block_ns;
    int64_t steps, dummy_steps;
    int64_t preemptions, swaps, evictions, failed_allocations, recomputed_tokens,
        reprefilled_tokens;
    int64_t adapter_loads, accepted_draft_tokens, rejected_draft_tokens;
    int64_t peak_active_blocks, lowest_free_blocks, peak_waiting, peak_running;
    int64_t forecasts;
    double forecast_error_blocks, naive_error_blocks; /* summed */

    /* For samples, which take in the warm-up too. */
    int64_t output_tokens, warmup_preemptions;
    int64_t sample_peak_active_blocks, sample_peak_waiting;
} ReplicaTally;

static inline void tally_steps(ReplicaTally *tally, int64_t steps, int64_t time_ps,
                               int64_t active_blocks, int64_t reserved_blocks, KvsimWait wait)
{
    tally->steps += steps;
    tally->busy_ps[wait] += time_ps;
    tally->active_block_ps += (Wide)time_ps * active_blocks;
    if (reserved_blocks > 0) {
        tally->reserved_block_ps += (Wide)time_ps * reserved_blocks;
    }
}

static inline void tally_idle(ReplicaTally *tally, int64_t time_ps, int64_t active_blocks,
                              int64_t reserved_blocks, KvsimWait wait)
{
    tally->idle_ps[wait] += time_ps;
    tally->active_block_ps += (Wide)time_ps * active_blocks;
    tally->reserved_block_ps += (Wide)time_ps * reserved_blocks;
}

static inline void tally_blocks(ReplicaTally *tally, int64_t active_blocks, int64_t free_blocks)
{
    tally->peak_active_blocks = MAX(tally->peak_active_blocks, active_blocks);
    tally->sample_peak_active_blocks = MAX(tally->sample_peak_active_blocks, active_blocks);
    tally->lowest_free_blocks = MIN(tally->lowest_free_blocks, free_blocks);
}

static inline void tally_waiting(ReplicaTally *tally, int64_t waiting)
{
    tally->peak_waiting = MAX(tally->peak_waiting, waiting);
    tally->sample_peak_waiting = MAX(tally->sample_peak_waiting, waiting);
}

#endif
