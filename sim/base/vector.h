/* A growable array. A zeroed vector is empty, and its memory belongs to the arena that grew it. */
#ifndef SIM_BASE_VECTOR_H
#define SIM_BASE_VECTOR_H

#include "sim/base/arena.h"

#define VECTOR(Type)                                                                               \
    struct {                                                                                       \
        Type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot be bracketed */          \
        size_t count, capacity;                                                                    \
    }

static inline NEVER_NULL void *vector_with_room(Arena *arena, void *items, size_t *capacity,
                                                size_t wanted, size_t item_bytes)
{
    if (items != NULL && wanted <= *capacity) {
        return items;
    }
    const size_t doubled = *capacity < 4 ? 8 : 2 * *capacity;
    const size_t room = wanted > doubled ? wanted : doubled;
    items = arena_resize(arena, items, room, item_bytes);
    *capacity = room;
    return items;
}

/* These evaluate `vector`, a pointer, more than once. */
#define VECTOR_RESERVE(arena, vector, wanted)                                                      \
    ((vector)->items = vector_with_room(arena, (vector)->items, &(vector)->capacity, wanted,       \
                                        sizeof *(vector)->items))
#define VECTOR_PUSH(arena, vector, ...)                                                            \
    (VECTOR_RESERVE(arena, vector, (vector)->count + 1),                                           \
     (vector)->items[(vector)->count] = (__VA_ARGS__), (void)(vector)->count++)

#endif
