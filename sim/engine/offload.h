/* How a replica uses the tiers below its GPU: writing blocks down, loading them back, swapping.
 *
 * A load does not block the engine: the job takes its GPU blocks and waits aside. Swaps and
 * write-backs do: the next step waits for them. */
#ifndef SIM_ENGINE_OFFLOAD_H
#define SIM_ENGINE_OFFLOAD_H

#include "sim/engine/internals.h"

void offload_init(Replica *replica, Tier *const *tiers);

/* When a prefill ends: pins what the tiers have of the job, and writes by each one's policy. */
void offload_write(Replica *replica, Job *job);
/* When it stops running: writes the rest, and unpins. */
void offload_release(Replica *replica, Job *job);

/* How many of the job's first `limit` blocks the configuration's tier at `index` can give now. */
int32_t offload_cached_blocks(Replica *replica, const Job *job, int32_t index, int32_t limit);
/* Marks a waiting job's first blocks as wanted in every tier; and undoes that, if `offloaded` is
 * set. */
void offload_want(Replica *replica, Job *job, int32_t blocks);
void offload_unwant(Replica *replica, Job *job);

/* For a job that may start with this GPU hit. True if it waits for a load instead. */
bool offload_start_load(Replica *replica, Job *job, KvHit hit);
/* Credits each tier with its part of the job's first hit. */
void offload_count_hit(Replica *replica, const Job *job);
int64_t offload_prefetch(Replica *replica, Job *job, int64_t max_blocks);

/* Does nothing if the first tier has no room, and the job is then recomputed. */
void offload_swap_out(Replica *replica, Job *job);
/* Copies back what the GPU no longer has, if the job is swapped out. */
void offload_swap_in(Replica *replica, Job *job, int32_t hit_tokens);
void offload_drop_swap(Replica *replica, Job *job);

/* Lets the tiers' eviction learn when prefixes are asked for. */
void offload_note_arrival(Replica *replica, const Job *job);

#endif
