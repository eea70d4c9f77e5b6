#include "traces/transforms/stream.h"

#include <string.h>

#include "sim/base/hash.h"

typedef struct {
    Arena *parent, *arena;
    SourceMaker *make;
    const void *recipe;
    KvsimSource made;
} Rewinder;

static KvsimNext next_of_made(void *context, KvsimRequest *request, KvsimError *error)
{
    const Rewinder *rewinder = context;
    return source_next(&rewinder->made, request, error);
}

static void make_source(Rewinder *rewinder)
{
    rewinder->arena = arena_child(rewinder->parent);
    rewinder->made = rewinder->make(rewinder->arena, rewinder->recipe);
}

static bool make_again(void *context, KvsimError *error)
{
    (void)error;
    Rewinder *rewinder = context;
    arena_destroy(rewinder->arena);
    make_source(rewinder);
    return true;
}

KvsimSource with_rewind(Arena *arena, SourceMaker *make, const void *recipe)
{
    Rewinder *rewinder = ARENA_NEW(arena, Rewinder);
    *rewinder = (Rewinder){.parent = arena, .make = make, .recipe = recipe};
    make_source(rewinder);
    return (KvsimSource){rewinder, next_of_made, make_again};
}

typedef struct {
    KvsimSource input;
    int64_t last_arrival_ns, last_end_ns;
} Estimator;

static KvsimNext next_estimated(void *context, KvsimRequest *request, KvsimError *error)
{
    Estimator *estimator = context;
    const KvsimNext next = source_next(&estimator->input, request, error);
    if (next != KVSIM_NEXT_REQUEST) {
        return next;
    }
    if (request->follows &&
        request->arrival_ns <= time_after(estimator->last_arrival_ns, request->think_ns)) {
        request->arrival_ns = time_after(estimator->last_end_ns, request->think_ns);
    }
    estimator->last_arrival_ns = request->arrival_ns;
    estimator->last_end_ns = estimated_end_ns(request);
    return next;
}

KvsimSource with_estimates(Arena *arena, KvsimSource input)
{
    Estimator *estimator = ARENA_NEW(arena, Estimator);
    estimator->input = input;
    return (KvsimSource){.context = estimator, .next = next_estimated};
}

void request_move_identity(Arena *arena, KvsimRequest *request, uint64_t space, Segments *room)
{
    if (request->session != 0) {
        request->session = hash_chain(space, request->session) | 1;
    }
    if (request->segment_count > 0) {
        const size_t count = (size_t)request->segment_count;
        VECTOR_RESERVE(arena, room, count);
        memcpy(room->items, request->segments, count * sizeof *room->items);
        /* Lists that differ in their first id share nothing. */
        room->items[0].id = hash_chain(space, room->items[0].id);
        request->segments = room->items;
    }
}

HeldRequest *request_hold(Arena *arena, const KvsimRequest *request)
{
    const size_t segment_bytes = (size_t)request->segment_count * sizeof(KvsimSegment);
    HeldRequest *held = arena_resize(arena, NULL, 1, sizeof *held + segment_bytes);
    held->next = NULL;
    held->request = *request;
    held->request.segments = held->segments;
    if (segment_bytes > 0) {
        memcpy(held->segments, request->segments, segment_bytes);
    }
    return held;
}
