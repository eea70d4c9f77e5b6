/* A prefix tree that holds no blocks, and only remembers a number, its `mark`, for each node: who
 * used it last, say. A new node's mark is 0, and both halves of a split keep theirs. */
#ifndef SIM_KV_MARKS_H
#define SIM_KV_MARKS_H

#include "sim/kv/tree.h"

/* Moves on to a node that lies wholly on the path and within `limit`, making one if need be. */
static inline NEVER_NULL Node *marks_descend(Tree *tree, Walk *walk, int32_t limit)
{
    int32_t end = limit;
    Node *node = tree_next(tree, walk, limit, &end);
    if (node == NULL) {
        node = tree_grow(tree, walk, limit);
    } else if (end < node->end) {
        node = tree_split(tree, node, end);
        node->wanted = 0;
    }
    return walk->node = node;
}

/* Gives the node a mark, never 0. It takes in its parent if nothing is left to tell the two apart,
 * so that a long conversation does not become a long chain. */
static inline void marks_set(Tree *tree, Node *node, int64_t mark)
{
    const Node *upper = node->parent;
    node->mark = mark;
    if (upper->mark == mark && upper->children == 1 && upper->wanted == 0) {
        tree_join(tree, node);
    }
}

/* Keeps a node, and so its ancestors, in the tree. */
static inline void marks_keep(Node *node)
{
    node->wanted++;
}

/* Undoes marks_keep(). tree_prune() then removes what nobody keeps. */
static inline void marks_let_go(Node *node)
{
    node->wanted--;
}

#endif
