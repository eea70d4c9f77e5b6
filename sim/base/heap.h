/* A min-heap whose items know their place, so that any of them can be moved or removed.
 * An item embeds a HeapLink. A zeroed heap is empty, and a zeroed link is in no heap. */
#ifndef SIM_BASE_HEAP_H
#define SIM_BASE_HEAP_H

#include "sim/base/vector.h"

typedef struct {
    uint32_t place; /* index + 1 */
} HeapLink;

/* Ordered by `major`, then `minor`. */
typedef struct {
    int64_t major, minor;
} HeapKey;

typedef struct {
    HeapKey key;
    HeapLink *link;
} HeapEntry;

typedef VECTOR(HeapEntry) Heap;

static inline bool heap_key_less(HeapKey a, HeapKey b)
{
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
}

static inline bool heap_holds(const HeapLink *link)
{
    return link->place != 0;
}

/* The smallest entry, or NULL. */
static inline const HeapEntry *heap_top(const Heap *heap)
{
    return heap->count > 0 ? heap->items : NULL;
}

/* Adds the item, or moves it if it is already there. */
void heap_set(Arena *arena, Heap *heap, HeapLink *link, HeapKey key);
/* Removes the smallest item and adds one that is in no heap, for the cost of one move. */
void heap_replace_top(Heap *heap, HeapLink *link, HeapKey key);
/* Does nothing to an item that is in no heap. */
void heap_remove(Heap *heap, HeapLink *link);

#endif
