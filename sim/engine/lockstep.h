/* Data-parallel ranks that meet in every expert layer, and so take each step together.
 *
 * Each rank is a Replica with its own queue, pool and scheduler. A step lasts as long as its
 * slowest rank's, and a rank with nothing to run takes a dummy step. The ranks share one pair of
 * events, and fast-forward together. */
#ifndef SIM_ENGINE_LOCKSTEP_H
#define SIM_ENGINE_LOCKSTEP_H

#include "sim/engine/replica.h"

typedef struct Lockstep Lockstep;

/* Joins the ranks of a new replica, as many as their group says. It goes with the first of them. */
void lockstep_join(Replica *const *ranks);
/* Before ranks that have no jobs are renewed. */
void lockstep_stop(Lockstep *lockstep);

/* As the functions of one replica. */
void lockstep_catch_up(Lockstep *lockstep);
void lockstep_reschedule(Lockstep *lockstep);
/* Whether the ranks are in the middle of a step, and whether they have just ended one. */
bool lockstep_is_stepping(const Lockstep *lockstep);
bool lockstep_is_between_steps(const Lockstep *lockstep);

#endif
