/* The second fast path: many steps at once.
 *
 * While every running job cruises and the queue has nothing new, each step is the one before it
 * with one more token of context per job. Step times then rise along a straight line, and block
 * use repeats every `block_size` steps, so the clock and the tallies have closed forms. They are
 * in integers, and so equal to taking the steps one by one. */
#ifndef SIM_ENGINE_FASTPATH_FAST_FORWARD_H
#define SIM_ENGINE_FASTPATH_FAST_FORWARD_H

#include "sim/engine/scheduler.h"

/* For a replica with no walked job: how many steps, from the current one on, can end unvisited. */
int64_t quiet_step_count(const Replica *replica);
/* When the first `steps` of them, or one more, have ended. */
Instant quiet_end_of(const Replica *replica, int64_t steps);
/* How many of `replica->quiet_steps` end before `time_ns`. */
int64_t quiet_steps_before(const Replica *replica, int64_t time_ns);
void quiet_skip(Replica *replica, int64_t steps);

#endif
