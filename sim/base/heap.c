#include "sim/base/heap.h"

static void put(Heap *heap, size_t index, HeapEntry entry)
{
    heap->items[index] = entry;
    entry.link->place = (uint32_t)index + 1;
}

/* Fills the hole at `index` with the entry, moving it up or down to where it belongs. */
static void settle(Heap *heap, size_t index, HeapEntry entry)
{
    const HeapEntry *items = heap->items;
    while (index > 0 && heap_key_less(entry.key, items[(index - 1) / 2].key)) {
        put(heap, index, items[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child = 2 * index + 1; child < heap->count; child = 2 * index + 1) {
        if (child + 1 < heap->count) {
            child += heap_key_less(items[child + 1].key, items[child].key);
        }
        if (!heap_key_less(items[child].key, entry.key)) {
            break;
        }
        put(heap, index, items[child]);
        index = child;
    }
    put(heap, index, entry);
}

void heap_set(Arena *arena, Heap *heap, HeapLink *link, HeapKey key)
{
    if (!heap_holds(link)) {
        VECTOR_RESERVE(arena, heap, heap->count + 1);
        link->place = (uint32_t)++heap->count;
    }
    settle(heap, link->place - 1, (HeapEntry){key, link});
}

void heap_remove(Heap *heap, HeapLink *link)
{
    if (!heap_holds(link)) {
        return;
    }
    const size_t index = link->place - 1;
    link->place = 0;
    if (index < --heap->count) {
        settle(heap, index, heap->items[heap->count]);
    }
}
