/* The first fast path: a decode step in O(1).
 *
 * A job that emitted a token in the last step, and wants one token in the next, will do the same in
 * every step until it ends or memory runs out. Such a job is steady: it is in every batch without
 * being visited. The replica keeps how many are, their summed context, how many need a block in
 * each step of a cycle of `block_size` steps, and when each must be stepped again. The job's own
 * counts fall behind, and are brought up to date from the step counters on demand.
 *
 * Side groups also free blocks, whose order matters. There a steady job is visited in just those
 * steps in which it takes or frees one, and in its turn. */
#ifndef SIM_ENGINE_FASTPATH_STEADY_DECODE_H
#define SIM_ENGINE_FASTPATH_STEADY_DECODE_H

#include "sim/engine/internals.h"

void steady_init(Replica *replica);

/* For a stepped job that has just emitted a token. It stays stepped if it cannot be steady. */
void steady_join(Replica *replica, Job *job);
/* Brings a running job's counts up to date. */
void steady_refresh(Replica *replica, Job *job);
/* Makes a job stepped again, for one that is leaving the replica. */
void steady_drop(Replica *replica, Job *job);

/* While a batch forms, these make jobs stepped again: the one whose time comes first, or all. */
void steady_materialize_next(Replica *replica);
void steady_materialize_all(Replica *replica);

static inline void steady_materialize_due(Replica *replica)
{
    const SteadyDecode *steady = &replica->steady;
    while (steady->jobs > 0 && steady->ends.items[0].key.major <= steady->scheduled) {
        steady_materialize_next(replica);
    }
}

int64_t steady_due_changes(const SteadyDecode *steady, size_t place);

/* The free blocks that the steady jobs need in the next batch. With side groups, at most. */
static inline int64_t steady_next_blocks(const Replica *replica)
{
    const SteadyDecode *steady = &replica->steady;
    return steady->changes.count > 0
               ? steady_due_changes(steady, 0) * (replica->kv.layout.side_count + 1)
               : steady->from_free[steady->slot];
}

/* Gives each steady job its token of the batch. With side groups, steady_apply_changes() follows.
 */
static inline void steady_schedule(Replica *replica, Batch *batch)
{
    SteadyDecode *steady = &replica->steady;
    pool_take(pool_of(replica), steady->from_free[steady->slot]);
    replica->kv.reserved_blocks -= steady->from_reserve[steady->slot];
    steady->slot = steady->slot + 1 < replica->engine->block_size ? steady->slot + 1 : 0;
    steady->scheduled++;
    steady->context_tokens += steady->jobs;
    batch->budget_tokens -= steady->jobs;
}

/* Takes and frees the blocks of the last batch scheduled, for jobs admitted before this order. */
void steady_apply_changes(Replica *replica, int64_t before_order);

#endif
