#include "sim/kv/tree.h"

#include "sim/base/numbers.h"

enum {
    FIRST_BUCKETS = 16
};

void tree_init(Tree *tree, Arena *arena)
{
    *tree = (Tree){.nodes = slab_of(arena, sizeof(Node)), .bucket_count = FIRST_BUCKETS};
    tree->buckets = ARENA_ARRAY(arena, Node *, FIRST_BUCKETS);
}

static Node **bucket_of(const Tree *tree, uint64_t name)
{
    return &tree->buckets[name & (tree->bucket_count - 1)];
}

static void file_node(Tree *tree, Node *node)
{
    Node **bucket = bucket_of(tree, node->name);
    node->same_bucket = *bucket;
    *bucket = node;
}

static void unfile_node(Tree *tree, const Node *node)
{
    Node **link = bucket_of(tree, node->name);
    while (*link != node) {
        link = &(*link)->same_bucket;
    }
    *link = node->same_bucket;
}

static void grow_table(Tree *tree)
{
    Node **old = tree->buckets;
    const size_t old_count = tree->bucket_count;
    tree->buckets = ARENA_ARRAY(tree->nodes.arena, Node *, 2 * old_count);
    tree->bucket_count = 2 * old_count;
    for (size_t i = 0; i < old_count; i++) {
        for (Node *node = old[i], *next = NULL; node != NULL; node = next) {
            next = node->same_bucket;
            file_node(tree, node);
        }
    }
    arena_free(old);
}

static Node *add_node(Tree *tree, Node *parent, Path *path, uint64_t name, int32_t end)
{
    if (2 * ++tree->node_count > tree->bucket_count) {
        grow_table(tree);
    }
    Node *node = slab_take(&tree->nodes);
    *node = (Node){
        .parent = parent, .path = path_share(path), .name = name, .start = parent->end, .end = end};
    file_node(tree, node);
    return node;
}

/* Spans with equal keys have equal indices, since keys are chained. */
static int32_t common_end(Walk *walk, const Node *node, int32_t limit)
{
    const Span *mine = walk->path->spans;
    const Span *theirs = node->path->spans;
    int32_t span = walk->span;
    while (mine[span].end_block < limit && mine[span].end_block == theirs[span].end_block &&
           mine[span + 1].key == theirs[span + 1].key) {
        span++;
    }
    walk->span = span;
    return MIN(limit, MIN(mine[span].end_block, theirs[span].end_block));
}

Node *tree_next(const Tree *tree, Walk *walk, int32_t limit, int32_t *end)
{
    const int32_t block = walk->node->end;
    while (walk->path->spans[walk->span].end_block <= block) {
        walk->span++;
    }
    if (walk->node->children == 0) {
        return NULL;
    }
    const uint64_t name = span_block_name(&walk->path->spans[walk->span], block);
    Node *child = *bucket_of(tree, name);
    while (child != NULL && (child->name != name || child->parent != walk->node)) {
        child = child->same_bucket;
    }
    if (child != NULL) {
        *end = common_end(walk, child, MIN(limit, child->end));
    }
    return child;
}

void tree_prefetch(const Tree *tree, const Path *path)
{
    for (int32_t i = 0; i < MIN(path->span_count - 1, PREFETCHED_SPANS); i++) {
        const int32_t start = i > 0 ? path->spans[i - 1].end_block : 0;
        __builtin_prefetch(bucket_of(tree, span_block_name(&path->spans[i], start)));
    }
}

Node *tree_grow(Tree *tree, const Walk *walk, int32_t end)
{
    const uint64_t name = span_block_name(&walk->path->spans[walk->span], walk->node->end);
    walk->node->children++;
    return add_node(tree, walk->node, walk->path, name, end);
}

Node *tree_split(Tree *tree, Node *node, int32_t block)
{
    unfile_node(tree, node);
    Node *upper = add_node(tree, node->parent, node->path, node->name, block);
    upper->children = 1;
    upper->stored_children = node->copies != NULL;
    upper->wanted = node->wanted;
    upper->wanted_order = node->wanted_order;
    node->parent = upper;
    node->start = block;
    node->name = path_block_name(node->path, block);
    file_node(tree, node);
    return upper;
}

static void remove_node(Tree *tree, Node *node)
{
    unfile_node(tree, node);
    path_drop(node->path);
    slab_give(&tree->nodes, node);
    tree->node_count--;
}

void tree_join(Tree *tree, Node *node)
{
    Node *upper = node->parent;
    unfile_node(tree, node);
    node->parent = upper->parent;
    node->start = upper->start;
    node->name = upper->name;
    remove_node(tree, upper);
    file_node(tree, node);
}

void tree_prune(Tree *tree, Node *node)
{
    while (node->parent != NULL && node->copies == NULL && node->children == 0 &&
           node->wanted == 0) {
        Node *parent = node->parent;
        parent->children--;
        remove_node(tree, node);
        node = parent;
    }
}
