/* Folding keeps a long conversation from becoming a long chain of runs, for an eviction policy that
 * tells its runs apart. Runs that are only ever pinned and released together are kept as one copy,
 * with a seam for each that remembers how it differed. A seam is opened as soon as anything could
 * tell: when the copy becomes a leaf, is split, or gains a second copy. So no result changes. */
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/kv/copies.h"

/* A run that has been hit less is not worth the trouble. */
enum {
    MIN_HITS_TO_FOLD = 4
};

/* A folded run. A copy's own fields are those of its deepest run. The run's notes follow. */
struct Seam {
    Seam *above;
    Path *path;
    int32_t end_block;
    int32_t extra_hits; /* over the run below it */
    int64_t stored_order, stored_ns;
    /* Kept in the deepest seam only: the highest one, and its hits over the copy's. */
    Seam *top;
    int32_t top_extra_hits;
};

void folds_init(Copies *copies)
{
    const KvsimEviction *eviction = copies->eviction;
    copies->seams = slab_of(copies->arena, sizeof(Seam) + eviction->run_bytes);
    copies->folding.is_allowed =
        eviction->joins_released_runs ||
        (eviction->run_bytes == 0 && eviction->stored == NULL && eviction->hit == NULL &&
         eviction->released == NULL && eviction->split == NULL);
}

static bool can_fold(const Copies *copies, const Copy *upper, const Copy *lower)
{
    const int64_t top_stored_ns =
        lower->seams != NULL ? lower->seams->top->stored_ns : lower->run.stored_ns;
    return !lower->leaf.queued && lower->node->parent == upper->node && copy_can_join(lower) &&
           upper->run.stored_ns <= top_stored_ns &&
           (copies->folding.alike == NULL || copies->folding.alike(&upper->run, &lower->run));
}

bool copies_fold(Copies *copies, Copy *upper, Copy *lower)
{
    if (lower->run.hits < MIN_HITS_TO_FOLD || !can_fold(copies, upper, lower)) {
        return false;
    }
    const int32_t extra_hits = upper->run.hits - lower->run.hits;
    Seam *seam = slab_take(&copies->seams);
    *seam = (Seam){
        .above = upper->seams,
        .path = path_share(upper->node->path),
        .end_block = upper->node->end,
        .extra_hits = extra_hits - (lower->seams != NULL ? lower->seams->top_extra_hits : 0),
        .stored_order = upper->run.stored_order,
        .stored_ns = upper->run.stored_ns,
    };
    memcpy(seam + 1, upper->run.notes, copies->eviction->run_bytes);
    *(lower->seams != NULL ? &lower->seams->top->above : &lower->seams) = seam;
    lower->seams->top = upper->seams != NULL ? upper->seams->top : seam;
    lower->seams->top_extra_hits =
        extra_hits + (upper->seams != NULL ? upper->seams->top_extra_hits : 0);
    copies_join(copies, lower);
    return true;
}

Node *copies_unfold(Copies *copies, Copy *copy)
{
    Seam *seam = copy->seams;
    copy->seams = NULL;
    Node *parent = copies_split(copies, copy->node, seam->end_block);
    Copy *upper = parent->copies;
    path_drop(parent->path);
    upper->run.prefix.path = parent->path = seam->path;
    upper->run.hits = (int32_t)MIN((int64_t)upper->run.hits + seam->extra_hits, INT32_MAX);
    upper->run.stored_order = seam->stored_order;
    upper->run.stored_ns = seam->stored_ns;
    if (copies->folding.notes_stand_still) {
        memcpy(upper->run.notes, seam + 1, copies->eviction->run_bytes);
    }
    upper->seams = seam->above;
    if (upper->seams != NULL) {
        upper->seams->top = seam->top;
        upper->seams->top_extra_hits = seam->top_extra_hits - seam->extra_hits;
    }
    slab_give(&copies->seams, seam);
    return parent;
}

Node *copies_unfold_from(Copies *copies, Node *node, int32_t block)
{
    while (node->copies->seams != NULL && node->copies->seams->end_block >= block) {
        node = copies_unfold(copies, node->copies);
    }
    return node;
}

/* Folded runs were stored in order, from the top down. */
int32_t copy_end_stored_before(const Copy *copy, int64_t time_ns)
{
    if (copy->run.stored_ns < time_ns) {
        return copy->node->end;
    }
    const Seam *seam = copy->seams;
    while (seam != NULL && seam->stored_ns >= time_ns) {
        seam = seam->above;
    }
    return seam != NULL ? seam->end_block : copy->node->start;
}
