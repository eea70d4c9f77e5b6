/* Checked allocation, and the one strategy for running out of memory.
 *
 * An arena owns allocations, child arenas and deferred clean-ups, and destroying it releases them
 * all, newest first. Allocation never returns NULL: it unwinds to the nearest arena_try() on the
 * arena or an ancestor, which reports the error. So code in between has no failure branches, and
 * it leaks nothing if every other resource (a file, a library's object) goes through arena_defer().
 *
 * An arena belongs to one thread at a time. Give each worker a child, and let it call arena_try().
 */
#ifndef SIM_BASE_ARENA_H
#define SIM_BASE_ARENA_H

#include <stddef.h>

#include "sim/base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

typedef struct Arena Arena;
typedef bool ArenaWork(Arena *arena, void *context, KvsimError *error);

/* A root arena, or NULL if there is no memory for one. */
Arena *arena_create(void);
NEVER_NULL Arena *arena_child(Arena *parent);
void arena_destroy(Arena *arena);
/* Gives a child to another parent, as its newest allocation. */
void arena_move(Arena *child, Arena *parent);

/* Runs `work`. Returns what it returns, or false with KVSIM_NO_MEMORY if an allocation failed. */
bool arena_try(Arena *arena, ArenaWork *work, void *context, KvsimError *error);
/* The same in a root arena of its own, which is destroyed afterwards. */
bool arena_run(ArenaWork *work, void *context, KvsimError *error);

/* Zeroed memory. */
NEVER_NULL void *arena_alloc(Arena *arena, size_t count, size_t item_bytes);
/* The same for a hash table, whose fresh pages would fault once when read and again when written.
 */
NEVER_NULL void *arena_alloc_table(Arena *arena, size_t count, size_t item_bytes);
#define ARENA_NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, (size_t)(count), sizeof(Type)))

/* As realloc(): `memory` may be NULL, and added bytes are not zeroed. */
NEVER_NULL void *arena_resize(Arena *arena, void *memory, size_t count, size_t item_bytes);
/* Releases an allocation before its arena ends. NULL is allowed. */
void arena_free(void *memory);

/* Hands a resource to the arena and returns it. A NULL resource counts as a failed allocation, so
 * a library's constructor can be passed straight in. */
NEVER_NULL void *arena_defer(Arena *arena, void (*release)(void *), void *resource);

/* For a failed allocation that a library reports. */
_Noreturn void arena_out_of_memory(Arena *arena);

#endif
