/* The first fast path: a decode step in O(1).
 *
 * A job that emitted a token in the last step, and wants one token in the next, will do the same in
 * every step until it ends or memory runs out. Such a job cruises: it is in every batch without
 * being visited. The replica keeps how many cruise, their summed context, how many need a block in
 * each step of a cycle of `block_size` steps, and when each must land to be walked again. The job's
 * own counts fall behind, and are brought up to date from the step counters on demand. */
#ifndef SIM_ENGINE_FASTPATH_STEADY_DECODE_H
#define SIM_ENGINE_FASTPATH_STEADY_DECODE_H

#include "sim/engine/scheduler.h"

void cruise_init(Replica *replica);

/* For a walked job that has just emitted a token. It stays walked if it cannot cruise. */
void cruise_join(Replica *replica, Job *job);
/* Brings a running job's counts up to date. */
void cruise_refresh(Replica *replica, Job *job);
/* Makes a job walked again, for one that is leaving the replica. */
void cruise_drop(Replica *replica, Job *job);

static inline bool cruise_landing_is_due(const Cruise *cruise)
{
    return cruise->jobs > 0 && cruise->landings.items[0].key.major <= cruise->scheduled;
}

/* While a batch forms: lands the job whose time comes first; or all of them. */
void cruise_land_next(Replica *replica);
void cruise_land_all(Replica *replica);

/* The free blocks that the cruising jobs need in the next batch. */
static inline int64_t cruise_next_blocks(const Cruise *cruise)
{
    return cruise->from_free[cruise->slot];
}

/* Gives each cruising job its token of the batch. */
static inline void cruise_schedule(Replica *replica, Batch *batch)
{
    Cruise *cruise = &replica->cruise;
    pool_take(pool_of(replica), cruise_next_blocks(cruise));
    replica->reserved_blocks -= cruise->from_reserve[cruise->slot];
    cruise->slot = cruise->slot + 1 < replica->engine->block_size ? cruise->slot + 1 : 0;
    cruise->scheduled++;
    cruise->context_tokens += cruise->jobs;
    batch->budget_tokens -= cruise->jobs;
}

#endif
