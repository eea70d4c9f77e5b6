/* Recycles objects of one size, for the ones that a run makes and drops by the million. */
#ifndef SIM_BASE_SLAB_H
#define SIM_BASE_SLAB_H

#include "sim/base/arena.h"

enum {
    CACHE_LINE_BYTES = 64
};

typedef struct {
    Arena *arena;
    size_t item_bytes;
    size_t made; /* items so far; each refill grows with it */
    void *spare; /* a chain through the items' first words */
} Slab;

static inline Slab slab_of(Arena *arena, size_t item_bytes)
{
    return (Slab){.arena = arena, .item_bytes = (item_bytes + 7) / 8 * 8};
}

/* Under AddressSanitizer each item is an allocation of its own, so that misuse is caught. */
#ifdef __SANITIZE_ADDRESS__
#define SLAB_RECYCLES false
#else
#define SLAB_RECYCLES true
#endif

NEVER_NULL void *slab_refill(Slab *slab);

/* Starts to bring an item into the processor's cache. It may be NULL. */
static inline void slab_prefetch(const Slab *slab, const void *item)
{
    for (size_t byte = 0; item != NULL && byte < slab->item_bytes; byte += CACHE_LINE_BYTES) {
        __builtin_prefetch((const char *)item + byte);
    }
}

/* The item is not zeroed. */
static inline NEVER_NULL void *slab_take(Slab *slab)
{
    if (!SLAB_RECYCLES) {
        return arena_resize(slab->arena, NULL, 1, slab->item_bytes);
    }
    void **item = slab->spare != NULL ? slab->spare : slab_refill(slab);
    slab->spare = *item;
    slab_prefetch(slab, slab->spare);
    return item;
}

static inline void slab_give(Slab *slab, void *item)
{
    if (!SLAB_RECYCLES) {
        arena_free(item);
        return;
    }
    *(void **)item = slab->spare;
    slab->spare = item;
}

#endif
