/* What the stages of a request stream have in common.
 *
 * A stage takes a KvsimSource and gives another, which cannot rewind; with_rewind() gives that back
 * by building the stages again. A chain is a request and the followers directly after it. No stage
 * parts a chain without saying so. Only the engine knows when a follower arrives, but slices,
 * statistics and files need a time for it, so its `arrival_ns` holds an estimate. */
#ifndef TRACES_TRANSFORMS_STREAM_H
#define TRACES_TRANSFORMS_STREAM_H

#include "sim/base/vector.h"
#include "traces/source.h"

/* Builds the same stream each time, in an arena that lasts until the next rewind. */
typedef KvsimSource SourceMaker(Arena *arena, const void *recipe);

KvsimSource with_rewind(Arena *arena, SourceMaker *make, const void *recipe);

/* Gives an estimate to each follower that has none. */
KvsimSource with_estimates(Arena *arena, KvsimSource input);

typedef VECTOR(KvsimSegment) Segments;

/* Moves a request's prefix and session into a space of their own, in which only requests with the
 * same `space` meet. Its segments then lie in `room`. */
void request_move_identity(Arena *arena, KvsimRequest *request, uint64_t space, Segments *room);

/* A request that outlives its source's next call. Release it with arena_free(). */
typedef struct HeldRequest {
    struct HeldRequest *next;
    KvsimRequest request;
    KvsimSegment segments[];
} HeldRequest;

NEVER_NULL HeldRequest *request_hold(Arena *arena, const KvsimRequest *request);

#endif
