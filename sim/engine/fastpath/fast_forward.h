/* The second fast path: many steps at once.
 *
 * While every running job is steady and the queue has nothing new, each step is the one before it
 * with one more token of context per job. Step times then rise along a straight line, and block
 * use repeats every `block_size` steps, so the clock and the tallies have closed forms. With side
 * groups it goes from one change of blocks to the next. */
#ifndef SIM_ENGINE_FASTPATH_FAST_FORWARD_H
#define SIM_ENGINE_FASTPATH_FAST_FORWARD_H

#include "sim/engine/fastpath/ramp.h"
#include "sim/engine/internals.h"

/* For a replica with a batch and no stepped job: whether the batches in flight hold only steady
 * jobs, and nothing else is about to happen. */
bool is_steady(const Replica *replica);
/* For a steady replica whose step is on this line: how many steps, from the current one on and up
 * to `max_steps`, can end unvisited. */
int64_t steady_steps_ahead(const Replica *replica, const StepTime *line, int64_t max_steps);
/* Both of those, for a replica that steps by itself. */
int64_t fast_forward_steps(const Replica *replica);

static inline Ramp ramp_of(const Replica *replica)
{
    const int64_t slope_ps = replica->forming->time.ps_per_context_token;
    return (Ramp){replica->current->time.time_ps, slope_ps * replica->steady.jobs};
}

void fast_forward(Replica *replica, Ramp ramp, int64_t steps);

#endif
