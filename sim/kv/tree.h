/* The prefix tree: a radix tree of runs of blocks, which splits at any block.
 *
 *     root - [0, 32) - [32, 40) - [40, 95)
 *                    \ [32, 700)
 *
 * This file knows the shape alone; the pool hangs copies on the nodes. A child is found by the
 * name of its first block, in one table for the whole tree. */
#ifndef SIM_KV_TREE_H
#define SIM_KV_TREE_H

#include "sim/kv/path.h"

typedef struct Node {
    struct Node *parent;
    struct Node *same_bucket;
    struct Copy *copies; /* oldest first; each covers the whole node */
    Path *path;          /* of some request that has these blocks */
    uint64_t name;       /* of its first block */
    int32_t start, end;
    int32_t children;
    int32_t stored_children; /* those that have a copy */
    int32_t wanted;          /* by waiting requests, which keep the node in the tree */
    union {
        int64_t wanted_order;
        int64_t mark; /* in a tree without copies; see marks.h */
    };
} Node;

typedef struct {
    Node root;
    Slab nodes;
    Node **buckets;
    size_t bucket_count, node_count;
} Tree;

/* A walk down the tree along a path. It stands at the end of `node`. */
typedef struct {
    Path *path;
    Node *node;
    int32_t span; /* no later than the span of the next block */
} Walk;

void tree_init(Tree *tree, Arena *arena);

static inline Walk tree_walk_from(Node *node, Path *path)
{
    return (Walk){path, node, node->end > 0 ? path_span_of(path, node->end) : 0};
}

/* The child that the path enters, or NULL. `*end` is where the two part, `limit` at most. */
Node *tree_next(const Tree *tree, Walk *walk, int32_t limit, int32_t *end);
/* Starts to bring what a walk will need into the processor's cache. */
void tree_prefetch(const Tree *tree, const Path *path);
/* A new child for the path's blocks up to `end`, where tree_next() found none. */
NEVER_NULL Node *tree_grow(Tree *tree, const Walk *walk, int32_t end);
/* Returns a new parent for the blocks before `block`. The node keeps the rest, so that its
 * children, and whoever points to its end, stay right. */
NEVER_NULL Node *tree_split(Tree *tree, Node *node, int32_t block);
/* Undoes a split: the node takes over the blocks of its parent, which has no other child. */
void tree_join(Tree *tree, Node *node);
/* Removes the node if nothing needs it, and its ancestors likewise. */
void tree_prune(Tree *tree, Node *node);

#endif
