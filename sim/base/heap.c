#include "sim/base/heap.h"

/* Field by field: a wide load of what was just stored in halves would stall. */
static inline void put(HeapEntry *items, size_t index, HeapEntry entry)
{
    items[index].key.major = entry.key.major;
    items[index].key.minor = entry.key.minor;
    items[index].link = entry.link;
    entry.link->place = (uint32_t)index + 1;
}

/* Which child is smaller is a coin toss, and a branch would be guessed wrong half the time. */
static inline bool is_less_without_branch(HeapKey a, HeapKey b)
{
    return (a.major < b.major) | ((a.major == b.major) & (a.minor < b.minor));
}

/* Each fills the hole at `index` with the entry, moving it to where it belongs. */

static inline void sift_up(Heap *heap, size_t index, HeapEntry entry)
{
    HeapEntry *items = heap->items;
    while (index > 0 && heap_key_less(entry.key, items[(index - 1) / 2].key)) {
        put(items, index, items[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    put(items, index, entry);
}

static inline void sift_down(Heap *heap, size_t index, HeapEntry entry)
{
    HeapEntry *items = heap->items;
    const size_t count = heap->count;
    for (size_t child = 2 * index + 1; child < count; child = 2 * index + 1) {
        if (child + 1 < count) {
            child += is_less_without_branch(items[child + 1].key, items[child].key);
        }
        if (!heap_key_less(items[child].key, entry.key)) {
            break;
        }
        put(items, index, items[child]);
        index = child;
    }
    put(items, index, entry);
}

static void replace(Heap *heap, size_t index, HeapEntry entry)
{
    if (heap_key_less(entry.key, heap->items[index].key)) {
        sift_up(heap, index, entry);
    } else {
        sift_down(heap, index, entry);
    }
}

void heap_set(Arena *arena, Heap *heap, HeapLink *link, HeapKey key)
{
    if (heap_holds(link)) {
        replace(heap, link->place - 1, (HeapEntry){key, link});
        return;
    }
    VECTOR_RESERVE(arena, heap, heap->count + 1);
    sift_up(heap, heap->count++, (HeapEntry){key, link});
}

void heap_replace_top(Heap *heap, HeapLink *link, HeapKey key)
{
    heap->items[0].link->place = 0;
    sift_down(heap, 0, (HeapEntry){key, link});
}

void heap_remove(Heap *heap, HeapLink *link)
{
    if (!heap_holds(link)) {
        return;
    }
    const size_t index = link->place - 1;
    link->place = 0;
    if (index < --heap->count) {
        replace(heap, index, heap->items[heap->count]);
    }
}
