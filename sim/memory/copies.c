#include "sim/memory/copies.h"

#include <string.h>

#include "sim/base/list.h"
#include "sim/base/numbers.h"

void copies_init(Copies *copies, Arena *arena, const KvsimEviction *eviction)
{
    *copies = (Copies){
        .arena = arena,
        .slab = slab_of(arena, sizeof(Copy) + eviction->run_bytes),
        .queue_count = MAX(eviction->queues, 1),
        .eviction = eviction,
    };
    copies->queues = ARENA_ARRAY(arena, Heap, copies->queue_count);
    tree_init(&copies->tree, arena);
}

static void dequeue(Copies *copies, Copy *copy)
{
    if (heap_holds(&copy->leaf)) {
        heap_remove(&copies->queues[copy->queue], &copy->leaf);
    }
}

void copies_rank(Copies *copies, Copy *copy)
{
    if (!copy_is_leaf(copy)) {
        dequeue(copies, copy);
        return;
    }
    const KvsimRank rank = copies->eviction->rank(copies->state, &copy->run);
    const int32_t queue = MAX(0, MIN(rank.queue, copies->queue_count - 1));
    if (queue != copy->queue) {
        dequeue(copies, copy);
        copy->queue = queue;
    }
    copy->keep_blocks = rank.keep_blocks < copy->node->end ? rank.keep_blocks : 0;
    const HeapKey key = {rank.rank, -copy->run.first_block};
    heap_set(copies->arena, &copies->queues[queue], &copy->leaf, key);
}

int64_t copies_leaf_count(const Copies *copies)
{
    size_t count = 0;
    for (int32_t queue = 0; queue < copies->queue_count; queue++) {
        count += copies->queues[queue].count;
    }
    return (int64_t)count;
}

void copies_rank_all(Copies *copies)
{
    Copy **leaves = arena_resize(copies->arena, NULL, copies_leaf_count(copies), sizeof(Copy *));
    size_t count = 0;
    for (int32_t queue = 0; queue < copies->queue_count; queue++) {
        const Heap *heap = &copies->queues[queue];
        for (size_t i = 0; i < heap->count; i++) {
            leaves[count++] = OWNER_OF(heap->items[i].link, Copy, leaf);
        }
    }
    for (size_t i = 0; i < count; i++) {
        copies_rank(copies, leaves[i]);
    }
    arena_free(leaves);
}

/* After a node has gained or lost a copy or a cached child. */
static void update_leaves(Copies *copies, const Node *node)
{
    for (Copy *copy = node->copies; copy != NULL; copy = copy->newer) {
        if (copy_is_leaf(copy) != heap_holds(&copy->leaf)) {
            copies_rank(copies, copy);
        }
    }
}

Copy *copies_lowest(const Copies *copies, int32_t queue)
{
    const bool known = queue >= 0 && queue < copies->queue_count;
    const HeapEntry *top = known ? heap_top(&copies->queues[queue]) : NULL;
    return top != NULL ? OWNER_OF(top->link, Copy, leaf) : NULL;
}

static Copy *next_leaf(Copies *copies, int64_t *most_blocks)
{
    if (copies->eviction->choose != NULL) {
        int64_t limit = *most_blocks;
        Copy *chosen = (Copy *)copies->eviction->choose(copies->state, &limit);
        *most_blocks = MAX(1, MIN(limit, *most_blocks));
        if (chosen != NULL && heap_holds(&chosen->leaf)) {
            return chosen;
        }
    }
    const Heap *queue = copies->queues;
    while (queue->count == 0) {
        queue++;
    }
    return OWNER_OF(queue->items[0].link, Copy, leaf);
}

Copy *copies_choose(Copies *copies, int64_t *most_blocks)
{
    Copy *leaf = next_leaf(copies, most_blocks);
    const int32_t kept = MAX(leaf->node->start, leaf->keep_blocks);
    *most_blocks = MIN(*most_blocks, leaf->node->end - kept);
    return leaf;
}

static void fit_to_node(Copy *copy, Node *node)
{
    copy->node = node;
    copy->run.prefix = (KvsimPrefix){node->path, node->end};
    copy->run.first_block = node->start;
    copy->run.blocks = node->end - node->start;
    copy->run.notes = copy + 1;
}

Copy *copies_add(Copies *copies, Node *node)
{
    Copy *copy = slab_take(&copies->slab);
    *copy = (Copy){.run = {.wanted = node->wanted, .wanted_order = node->wanted_order}, .pins = 1};
    if (copies->eviction->run_bytes > 0) {
        memset(copy + 1, 0, copies->eviction->run_bytes);
    }
    fit_to_node(copy, node);
    Copy **link = &node->copies;
    while (*link != NULL) {
        link = &(*link)->newer;
    }
    *link = copy;
    if (copy != node->copies) {
        update_leaves(copies, node);
    } else if (node->parent->stored_children++ == 0) {
        update_leaves(copies, node->parent);
    }
    return copy;
}

Node *copies_split(Copies *copies, Node *node, int32_t block)
{
    Node *parent = tree_split(&copies->tree, node, block);
    Copy **link = &parent->copies;
    for (Copy *lower = node->copies; lower != NULL; lower = lower->newer) {
        Copy *upper = memcpy(slab_take(&copies->slab), lower, copies->slab.item_bytes);
        upper->newer = NULL;
        upper->leaf = (HeapLink){0};
        lower->above = upper;
        fit_to_node(upper, parent);
        fit_to_node(lower, node);
        *link = upper;
        link = &upper->newer;
        if (copies->eviction->split != NULL) {
            copies->eviction->split(copies->state, &upper->run, &lower->run);
        }
        copies_rank(copies, lower);
    }
    update_leaves(copies, parent);
    return parent;
}

static void remove_copy(Copies *copies, Copy *copy)
{
    Node *node = copy->node;
    Copy **link = &node->copies;
    while (*link != copy) {
        link = &(*link)->newer;
    }
    *link = copy->newer;
    dequeue(copies, copy);
    slab_give(&copies->slab, copy);
    if (node->copies != NULL) {
        update_leaves(copies, node);
        return;
    }
    if (--node->parent->stored_children == 0) {
        update_leaves(copies, node->parent);
    }
    tree_prune(&copies->tree, node);
}

void copies_trim(Copies *copies, Copy *leaf, int32_t blocks)
{
    Node *node = leaf->node;
    const bool partly = blocks < leaf->run.blocks;
    const bool node_can_shrink =
        node->copies->newer == NULL && node->children == 0 && node->wanted == 0;
    if (partly && !node_can_shrink) {
        copies_split(copies, node, node->end - blocks);
    }
    if (copies->eviction->evicted != NULL) {
        copies->eviction->evicted(copies->state, &leaf->run, blocks);
    }
    if (partly && node_can_shrink) {
        node->end -= blocks;
        fit_to_node(leaf, node);
        if (node->end == leaf->keep_blocks) {
            copies_rank(copies, leaf);
        }
    } else {
        remove_copy(copies, leaf);
    }
}
