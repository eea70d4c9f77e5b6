/* A priority queue for keys that mostly arrive in order, as LRU's and FIFO's do. A key that belongs
 * at either end of a sorted list goes there, and only the others go in a heap. A zeroed queue is
 * empty. */
#ifndef SIM_KV_LEAVES_H
#define SIM_KV_LEAVES_H

#include "sim/base/heap.h"
#include "sim/base/list.h"

/* A zeroed leaf is in no queue. */
typedef struct {
    HeapKey key;
    Link in_list;
    HeapLink in_heap;
    bool queued;
} Leaf;

typedef struct {
    List list;
    Heap heap;
} Leaves;

static inline Leaf *leaf_in_list(Link *link)
{
    return OWNER_OF(link, Leaf, in_list);
}

static inline Leaf *leaf_in_heap(const HeapEntry *entry)
{
    return OWNER_OF(entry->link, Leaf, in_heap);
}

/* Does nothing to a leaf that is in no queue. */
static inline void leaves_remove(Leaves *leaves, Leaf *leaf)
{
    if (heap_holds(&leaf->in_heap)) {
        heap_remove(&leaves->heap, &leaf->in_heap);
    } else if (leaf->queued) {
        list_remove(&leaves->list, &leaf->in_list);
    }
    leaf->queued = false;
}

/* Adds the leaf, or moves it if it is already there. */
static inline void leaves_set(Arena *arena, Leaves *leaves, Leaf *leaf, HeapKey key)
{
    List *list = &leaves->list;
    const bool in_heap = heap_holds(&leaf->in_heap);
    if (leaf->queued && !in_heap) {
        list_remove(list, &leaf->in_list);
    }
    leaf->key = key;
    leaf->queued = true;
    if (!in_heap && (list->last == NULL || !heap_key_less(key, leaf_in_list(list->last)->key))) {
        list_append(list, &leaf->in_list);
    } else if (!in_heap && heap_key_less(key, leaf_in_list(list->first)->key)) {
        list_insert_after(list, NULL, &leaf->in_list);
    } else {
        heap_set(arena, &leaves->heap, &leaf->in_heap, key);
    }
}

/* NULL if there is none. */
static inline Leaf *leaves_lowest(const Leaves *leaves)
{
    Leaf *listed = leaves->list.first != NULL ? leaf_in_list(leaves->list.first) : NULL;
    const HeapEntry *top = heap_top(&leaves->heap);
    return top != NULL && (listed == NULL || heap_key_less(top->key, listed->key))
               ? leaf_in_heap(top)
               : listed;
}

static inline size_t leaves_count(const Leaves *leaves)
{
    return (size_t)leaves->list.count + leaves->heap.count;
}

#endif
