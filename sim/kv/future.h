/* Every prompt of a run, read in advance, for the eviction bound `belady`. Unlike the rest of a
 * run, its memory grows with the length of the trace. */
#ifndef SIM_KV_FUTURE_H
#define SIM_KV_FUTURE_H

#include "sim/base/arena.h"
#include "sim/policy.h"

typedef struct Future Future;

NEVER_NULL Future *future_create(Arena *arena, int32_t block_size);
/* Reads the source to its end, and rewinds it. A NULL future reads nothing. */
bool future_read(Future *future, const KvsimSource *source, KvsimError *error);

/* The request at this place in the source, counted from 0, has arrived. Saying so again, or to a
 * NULL future, does nothing. */
void future_arrive(Future *future, int64_t place);

/* A point in the run. What is asked as of it has the same answer at any later time. */
typedef struct {
    int64_t arrivals;
    int64_t first_pending; /* no request with an earlier turn is still to come */
} FuturePoint;

FuturePoint future_now(const Future *future);

/* Turns number the requests by arrival time, which for a follower is an estimate. */
typedef struct {
    int64_t turn;        /* KVSIM_NEVER if nobody uses the block again */
    int32_t first_block; /* the blocks from here on have the same turn */
} NextUse;

/* Where a prefix leaves the prompts of the run. */
typedef struct {
    const struct Node *node;
    int32_t known_blocks;
} FuturePlace;

/* Walks from where the last search for those tokens ended. */
FuturePlace future_locate(const Future *future, KvsimPrefix prefix);
/* The place of a shorter part of the same prefix. It costs only the distance between the two. */
FuturePlace future_shorten(FuturePlace place, int32_t blocks);

/* Who is next to use the last of the `blocks` that the place is for. */
NextUse future_next_use(const Future *future, FuturePoint point, FuturePlace place, int32_t blocks);

#endif
