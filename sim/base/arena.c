#include "sim/base/arena.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Precedes every allocation, and chains it to the others of its arena. */
typedef struct Header {
    alignas(max_align_t) struct Header *older;
    struct Header *newer;
    void (*release)(void *); /* called with `resource` when the allocation goes; may be NULL */
    void *resource;
} Header;

struct Arena {
    Header ring; /* ring.older is the newest allocation */
    Arena *parent;
    jmp_buf *on_failure;
};

static void arena_init(Arena *arena, Arena *parent)
{
    *arena = (Arena){.ring = {.older = &arena->ring, .newer = &arena->ring}, .parent = parent};
}

static Header *header_of(void *memory)
{
    return (Header *)memory - 1;
}

static void *adopt(Arena *arena, Header *header)
{
    *header = (Header){.older = arena->ring.older, .newer = &arena->ring};
    header->older->newer = header;
    arena->ring.older = header;
    return header + 1;
}

static void disown(const Header *header)
{
    header->older->newer = header->newer;
    header->newer->older = header->older;
}

static size_t bytes_with_header(Arena *arena, size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX - sizeof(Header)) {
        arena_out_of_memory(arena);
    }
    return bytes + sizeof(Header);
}

static void release_contents(void *resource)
{
    Arena *arena = resource;
    while (arena->ring.older != &arena->ring) {
        Header *newest = arena->ring.older;
        arena->ring.older = newest->older;
        newest->older->newer = &arena->ring;
        if (newest->release != NULL) {
            newest->release(newest->resource);
        }
        free(newest);
    }
}

Arena *arena_create(void)
{
    Arena *arena = malloc(sizeof *arena);
    if (arena != NULL) {
        arena_init(arena, NULL);
    }
    return arena;
}

Arena *arena_child(Arena *parent)
{
    Arena *child = ARENA_NEW(parent, Arena);
    arena_init(child, parent);
    arena_move(child, parent);
    return child;
}

void arena_move(Arena *child, Arena *parent)
{
    Header *header = header_of(child);
    disown(header);
    adopt(parent, header);
    header->release = release_contents;
    header->resource = child;
    child->parent = parent;
}

/* Out of line, or link-time optimization takes a child for a root and warns about freeing it. */
__attribute__((noinline)) static void destroy_root(Arena *root)
{
    release_contents(root);
    free(root);
}

void arena_destroy(Arena *arena)
{
    if (arena != NULL && arena->parent != NULL) {
        arena_free(arena);
    } else if (arena != NULL) {
        destroy_root(arena);
    }
}

bool arena_try(Arena *arena, ArenaWork *work, void *context, KvsimError *error)
{
    jmp_buf on_failure;
    jmp_buf *const outer = arena->on_failure;
    if (setjmp(on_failure) != 0) {
        arena->on_failure = outer;
        return FAIL_AS(error, KVSIM_NO_MEMORY, "out of memory");
    }
    arena->on_failure = &on_failure;
    const bool ok = work(arena, context, error);
    arena->on_failure = outer;
    return ok;
}

bool arena_run(ArenaWork *work, void *context, KvsimError *error)
{
    Arena *arena = arena_create();
    if (arena == NULL) {
        return FAIL_AS(error, KVSIM_NO_MEMORY, "out of memory");
    }
    const bool ok = arena_try(arena, work, context, error);
    destroy_root(arena);
    return ok;
}

_Noreturn void arena_out_of_memory(Arena *arena)
{
    for (; arena != NULL; arena = arena->parent) {
        if (arena->on_failure != NULL) {
            longjmp(*arena->on_failure, 1);
        }
    }
    abort(); /* allocating outside arena_try() is a programming error */
}

void *arena_alloc(Arena *arena, size_t count, size_t item_bytes)
{
    Header *header = calloc(1, bytes_with_header(arena, count, item_bytes));
    if (header == NULL) {
        arena_out_of_memory(arena);
    }
    return adopt(arena, header);
}

void *arena_resize(Arena *arena, void *memory, size_t count, size_t item_bytes)
{
    const size_t bytes = bytes_with_header(arena, count, item_bytes);
    Header *header = realloc(memory == NULL ? NULL : header_of(memory), bytes);
    if (header == NULL) {
        arena_out_of_memory(arena);
    }
    if (memory == NULL) {
        return adopt(arena, header);
    }
    header->older->newer = header;
    header->newer->older = header;
    return header + 1;
}

void *arena_alloc_table(Arena *arena, size_t count, size_t item_bytes)
{
    return memset(arena_resize(arena, NULL, count, item_bytes), 0, count * item_bytes);
}

void arena_free(void *memory)
{
    if (memory == NULL) {
        return;
    }
    Header *header = header_of(memory);
    disown(header);
    if (header->release != NULL) {
        header->release(header->resource);
    }
    free(header);
}

void *arena_defer(Arena *arena, void (*release)(void *), void *resource)
{
    if (resource == NULL) {
        arena_out_of_memory(arena);
    }
    Header *header = malloc(sizeof *header);
    if (header == NULL) {
        release(resource);
        arena_out_of_memory(arena);
    }
    adopt(arena, header);
    header->release = release;
    header->resource = resource;
    return resource;
}
