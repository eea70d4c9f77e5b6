/* The cached blocks of one pool: the copies that hang on the prefix tree's nodes, and the order in
 * which the eviction policy would give them up.
 *
 * Two requests can compute the same blocks, so a node may have several copies; they are never
 * merged. A copy is in one of the queues exactly when it is a leaf: idle, and either without cached
 * children or with another copy to stand in for it. So what is cached always starts at the root. */
#ifndef SIM_KV_COPIES_H
#define SIM_KV_COPIES_H

#include "sim/kv/holders.h"
#include "sim/kv/leaves.h"
#include "sim/kv/tree.h"
#include "sim/policy.h"

typedef struct Seam Seam;

typedef struct Copy {
    KvsimRun run; /* first, so that a run is its copy */
    Node *node;
    struct Copy *newer; /* NULL for the newest */
    struct Copy *older; /* the oldest points to the newest */
    struct Copy *above; /* what it was last split from; good for those who pinned it before that */
    Seam *seams;        /* of the runs that are folded into it, deepest first; see folds.c */
    int64_t ready_ns;   /* when a transfer has filled it */
    int32_t pins;
    int32_t queue;
    int32_t keep_blocks; /* of its rank */
    Leaf leaf;
} Copy;

/* When two runs may be folded. Hits and releases of the whole must then do to each what they would
 * have done to it alone: make its notes the deeper run's, or leave them as they are. */
typedef struct {
    bool is_allowed;
    bool (*alike)(const KvsimRun *upper, const KvsimRun *lower); /* NULL is always */
    bool notes_stand_still;
} FoldRule;

typedef struct {
    Arena *arena;
    Tree tree;
    Slab slab;
    Leaves *queues;
    int32_t queue_count;
    const KvsimEviction *eviction;
    void *state; /* the eviction policy's */
    FoldRule folding;
    Slab seams;
    Holders *holders; /* told what is cached, under this number; may be NULL */
    int32_t holder;
} Copies;

void copies_init(Copies *copies, Arena *arena, const KvsimEviction *eviction);

/* Enters what is cached in an index, and keeps that current. NULL takes it out again. */
void copies_report_to(Copies *copies, Holders *holders, int32_t holder);

/* Adds the newest copy of a node that has no seams, pinned once. */
NEVER_NULL Copy *copies_add(Copies *copies, Node *node);
/* Moves the end of a copy and its node, if copy_can_resize(). */
void copies_resize(Copies *copies, Copy *copy, int32_t end_block);
/* Splits a node and its copies, and returns the new parent. */
NEVER_NULL Node *copies_split(Copies *copies, Node *node, int32_t block);
/* Undoes a split, if copy_can_join(). The lower copy stays. */
void copies_join(Copies *copies, Copy *lower);
/* Removes the last blocks of a leaf. */
void copies_trim(Copies *copies, Copy *leaf, int32_t blocks);

/* Queues the copy under a fresh rank if it is a leaf, and takes it out if not. */
void copies_rank(Copies *copies, Copy *copy);
void copies_rank_all(Copies *copies);
int64_t copies_leaf_count(const Copies *copies);
Copy *copies_lowest(const Copies *copies, int32_t queue);
/* The leaf that the eviction policy gives up next. Lowers `*max_blocks` to what may be trimmed from
 * it before choosing again. There must be an idle copy. */
NEVER_NULL Copy *copies_choose(Copies *copies, int64_t *max_blocks);

/* ---- folds.c ---- */

void folds_init(Copies *copies);
/* Folds a copy into the one below it, if it can. Both have just been released. */
bool copies_fold(Copies *copies, Copy *upper, Copy *lower);
/* Opens the deepest seam, and returns the new parent. */
NEVER_NULL Node *copies_unfold(Copies *copies, Copy *copy);
/* Opens every seam at `block` or below, and returns the node that keeps the start. */
NEVER_NULL Node *copies_unfold_from(Copies *copies, Node *node, int32_t block);
/* Where the copy's blocks that were stored before this time end. */
int32_t copy_end_stored_before(const Copy *copy, int64_t time_ns);

static inline bool copy_can_resize(const Copy *copy)
{
    const Node *node = copy->node;
    return node->copies->newer == NULL && node->children == 0 && node->wanted == 0;
}

/* Whether an idle copy is all that there is below the one above it. */
static inline bool copy_can_join(const Copy *lower)
{
    const Node *upper = lower->node->parent;
    return upper->children == 1 && upper->wanted == 0 && upper->copies->newer == NULL &&
           lower->node->copies->newer == NULL;
}

static inline bool copy_is_leaf(const Copy *copy)
{
    const Node *node = copy->node;
    return copy->pins == 0 && (node->stored_children == 0 || node->copies->newer != NULL);
}

#endif
