#include "sim/kv/copies.h"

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
    copies->queues = ARENA_ARRAY(arena, Leaves, copies->queue_count);
    tree_init(&copies->tree, arena);
    folds_init(copies);
}

/* What is cached of the node now ends at `end`, where it ended at `old_end`. */
static void report_end(const Copies *copies, const Node *node, int32_t old_end, int32_t end)
{
    if (copies->holders == NULL) {
        return;
    }
    if (end > old_end) {
        holders_gain(copies->holders, copies->holder, node->path, old_end, end);
    } else {
        holders_lose(copies->holders, copies->holder, node->path, end, old_end);
    }
}

void copies_report_to(Copies *copies, Holders *holders, int32_t holder)
{
    copies->holders = holders != NULL ? holders : copies->holders;
    copies->holder = holder;
    for (size_t i = 0; i < copies->tree.bucket_count; i++) {
        for (const Node *node = copies->tree.buckets[i]; node != NULL; node = node->same_bucket) {
            if (node->copies != NULL) {
                report_end(copies, node, holders != NULL ? node->start : node->end,
                           holders != NULL ? node->end : node->start);
            }
        }
    }
    copies->holders = holders;
}

static Copy *copy_of(Leaf *leaf)
{
    return leaf != NULL ? OWNER_OF(leaf, Copy, leaf) : NULL;
}

static void dequeue(Copies *copies, Copy *copy)
{
    leaves_remove(&copies->queues[copy->queue], &copy->leaf);
}

static void rank_leaf(Copies *copies, Copy *copy)
{
    const KvsimRank rank = copies->eviction->rank(copies->state, &copy->run);
    const int32_t queue = MAX(0, MIN(rank.queue, copies->queue_count - 1));
    if (queue != copy->queue) {
        dequeue(copies, copy);
        copy->queue = queue;
    }
    copy->keep_blocks = rank.keep_blocks < copy->run.prefix.blocks ? rank.keep_blocks : 0;
    const HeapKey key = {rank.rank, -copy->run.first_block};
    leaves_set(copies->arena, &copies->queues[queue], &copy->leaf, key);
}

void copies_rank(Copies *copies, Copy *copy)
{
    if (!copy_is_leaf(copy)) {
        dequeue(copies, copy);
    } else if (copy->seams != NULL) {
        copies_unfold(copies, copy); /* which ranks it */
    } else {
        rank_leaf(copies, copy);
    }
}

int64_t copies_leaf_count(const Copies *copies)
{
    size_t count = 0;
    for (int32_t queue = 0; queue < copies->queue_count; queue++) {
        count += leaves_count(&copies->queues[queue]);
    }
    return (int64_t)count;
}

void copies_rank_all(Copies *copies)
{
    Copy **leaves = arena_resize(copies->arena, NULL, copies_leaf_count(copies), sizeof(Copy *));
    size_t count = 0;
    for (int32_t queue = 0; queue < copies->queue_count; queue++) {
        const Leaves *queued = &copies->queues[queue];
        for (Link *link = queued->list.first; link != NULL; link = link->next) {
            leaves[count++] = copy_of(leaf_in_list(link));
        }
        for (size_t i = 0; i < queued->heap.count; i++) {
            leaves[count++] = copy_of(leaf_in_heap(&queued->heap.items[i]));
            __builtin_prefetch(&leaves[count - 1]->run);
            __builtin_prefetch(leaves[count - 1] + 1); /* its notes */
        }
    }
    for (size_t i = 0; i < count; i++) {
        rank_leaf(copies, leaves[i]);
    }
    arena_free(leaves);
}

/* After a node has gained or lost a copy or a cached child. Among several copies only pins decide
 * which are leaves, so only one that is or was alone can change, and that is the oldest. */
static void update_leaves(Copies *copies, const Node *node)
{
    Copy *oldest = node->copies;
    if (oldest != NULL && copy_is_leaf(oldest) != oldest->leaf.queued) {
        copies_rank(copies, oldest);
    }
}

static void append_copy(Node *node, Copy *copy)
{
    Copy *oldest = node->copies;
    copy->newer = NULL;
    if (oldest == NULL) {
        node->copies = copy->older = copy;
        return;
    }
    copy->older = oldest->older;
    copy->older->newer = copy;
    oldest->older = copy;
}

static void unlink_copy(Node *node, const Copy *copy)
{
    (copy->newer != NULL ? copy->newer : node->copies)->older = copy->older;
    *(copy == node->copies ? &node->copies : &copy->older->newer) = copy->newer;
}

Copy *copies_lowest(const Copies *copies, int32_t queue)
{
    const bool known = queue >= 0 && queue < copies->queue_count;
    return known ? copy_of(leaves_lowest(&copies->queues[queue])) : NULL;
}

static Copy *next_leaf(Copies *copies, int64_t *max_blocks)
{
    if (copies->eviction->choose != NULL) {
        int64_t limit = *max_blocks;
        Copy *chosen = (Copy *)copies->eviction->choose(copies->state, &limit);
        *max_blocks = MAX(1, MIN(limit, *max_blocks));
        if (chosen != NULL && chosen->leaf.queued) {
            return chosen;
        }
    }
    Leaf *lowest = NULL;
    for (const Leaves *queue = copies->queues; lowest == NULL; queue++) {
        lowest = leaves_lowest(queue);
    }
    return copy_of(lowest);
}

Copy *copies_choose(Copies *copies, int64_t *max_blocks)
{
    Copy *leaf = next_leaf(copies, max_blocks);
    const int32_t kept = MAX(leaf->node->start, leaf->keep_blocks);
    *max_blocks = MIN(*max_blocks, leaf->node->end - kept);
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

void copies_resize(Copies *copies, Copy *copy, int32_t end_block)
{
    report_end(copies, copy->node, copy->node->end, end_block);
    copy->node->end = copy->run.prefix.blocks = end_block;
    copy->run.blocks = end_block - copy->run.first_block;
}

Copy *copies_add(Copies *copies, Node *node)
{
    Copy *copy = slab_take(&copies->slab);
    *copy = (Copy){.run = {.wanted = node->wanted, .wanted_order = node->wanted_order}, .pins = 1};
    if (copies->eviction->run_bytes > 0) {
        memset(copy + 1, 0, copies->eviction->run_bytes);
    }
    fit_to_node(copy, node);
    append_copy(node, copy);
    if (copy != node->copies) {
        update_leaves(copies, node);
        return copy;
    }
    report_end(copies, node, node->start, node->end);
    if (node->parent->stored_children++ == 0) {
        update_leaves(copies, node->parent);
    }
    return copy;
}

Node *copies_split(Copies *copies, Node *node, int32_t block)
{
    if (node->copies != NULL && node->copies->seams != NULL) {
        node = copies_unfold_from(copies, node, block);
        if (node->end == block) {
            return node;
        }
    }
    Node *parent = tree_split(&copies->tree, node, block);
    for (Copy *lower = node->copies; lower != NULL; lower = lower->newer) {
        Copy *upper = memcpy(slab_take(&copies->slab), lower, copies->slab.item_bytes);
        upper->leaf = (Leaf){0};
        lower->above = upper;
        lower->seams = NULL;
        fit_to_node(upper, parent);
        fit_to_node(lower, node);
        append_copy(parent, upper);
        if (copies->eviction->split != NULL) {
            copies->eviction->split(copies->state, &upper->run, &lower->run);
        }
        copies_rank(copies, lower);
    }
    for (Copy *upper = parent->copies; upper != NULL; upper = upper->newer) {
        copies_rank(copies, upper);
    }
    return parent;
}

void copies_join(Copies *copies, Copy *lower)
{
    slab_give(&copies->slab, lower->node->parent->copies);
    tree_join(&copies->tree, lower->node);
    fit_to_node(lower, lower->node);
    copies_rank(copies, lower);
}

static void remove_copy(Copies *copies, Copy *copy)
{
    Node *node = copy->node;
    unlink_copy(node, copy);
    dequeue(copies, copy);
    slab_give(&copies->slab, copy);
    if (node->copies != NULL) {
        update_leaves(copies, node);
        return;
    }
    report_end(copies, node, node->end, node->start);
    if (--node->parent->stored_children == 0) {
        update_leaves(copies, node->parent);
    }
    tree_prune(&copies->tree, node);
}

void copies_trim(Copies *copies, Copy *leaf, int32_t blocks)
{
    Node *node = leaf->node;
    const bool partly = blocks < leaf->run.blocks;
    const bool node_can_shrink = copy_can_resize(leaf);
    if (partly && !node_can_shrink) {
        copies_split(copies, node, node->end - blocks);
    }
    if (copies->eviction->evicted != NULL) {
        copies->eviction->evicted(copies->state, &leaf->run, blocks);
    }
    if (partly && node_can_shrink) {
        copies_resize(copies, leaf, node->end - blocks);
        if (node->end == leaf->keep_blocks) {
            copies_rank(copies, leaf);
        }
    } else {
        remove_copy(copies, leaf);
    }
}
