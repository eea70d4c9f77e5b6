#include "sim/kv/pool.h"

#include "sim/base/numbers.h"

/* What a user pinned in one node. Later splits leave a chain from `copy` up to `first_block`. */
typedef struct Piece {
    struct Piece *above;
    Copy *copy;
    int32_t first_block;
} Piece;

void pool_init(Pool *pool, Arena *arena, int64_t blocks, const KvsimEviction *eviction,
               const int64_t *now_ns)
{
    *pool = (Pool){
        .now_ns = now_ns,
        .total_blocks = blocks,
        .free_blocks = blocks,
        .empty_blocks = blocks,
        .pieces = slab_of(arena, sizeof(Piece)),
        .loose_runs = slab_of(arena, sizeof(LooseRun)),
        .settled_ns = *now_ns,
    };
    copies_init(&pool->copies, arena, eviction);
}

void pool_add_sides(Pool *pool, Arena *arena, const KvLayout *layout)
{
    const bool follows_primary = layout->has_primary && !pool->copies.eviction->queues_empty_blocks;
    pool->sides = ARENA_NEW(arena, SideCache);
    side_cache_init(pool->sides, arena, layout, follows_primary);
}

/* Returns the blocks that it frees. */
static int64_t evict(Pool *pool, Copy *leaf, int64_t blocks)
{
    const Node *node = leaf->node;
    if (pool->before_eviction != NULL) {
        pool->before_eviction(pool->eviction_context, pool, node->path, node->end);
    }
    blocks = pool->evicts_whole_leaves ? leaf->run.blocks : blocks;
    int64_t freed = blocks;
    if (pool->sides != NULL && pool->sides->follows_primary && node->copies->newer == NULL) {
        const BlockRange lost = {node->end - (int32_t)blocks, node->end};
        freed += side_evict_beyond(pool->sides, node->path, lost);
    }
    pool->idle_blocks -= freed;
    pool->evictions += freed;
    copies_trim(&pool->copies, leaf, (int32_t)blocks);
    return freed;
}

static int64_t evict_side(Pool *pool, Extent *extent, int64_t max_blocks)
{
    const KvLayout *layout = pool->sides->layout;
    if (pool->before_eviction != NULL) {
        const int32_t tokens = extent->end * layout->sides[extent->group].block_size;
        pool->before_eviction(pool->eviction_context, pool, extent->strip->path,
                              tokens / layout->block_size);
    }
    const int32_t blocks = (int32_t)MIN(max_blocks, extent->end - extent->first);
    pool->idle_blocks -= blocks;
    pool->evictions += blocks;
    side_trim(pool->sides, extent, blocks);
    return blocks;
}

static int64_t use_oldest_loose(Pool *pool, int64_t max_blocks)
{
    LooseRun *run = pool->oldest_loose;
    const int64_t blocks = MIN(max_blocks, run->blocks);
    run->blocks -= blocks;
    if (run->cached) {
        pool->loose_idle_blocks -= blocks;
        pool->idle_blocks -= blocks;
        pool->evictions += blocks;
    }
    if (run->blocks == 0) {
        pool->oldest_loose = run->newer;
        slab_give(&pool->loose_runs, run);
    }
    return blocks;
}

static int64_t idle_in_tree(const Pool *pool)
{
    const int64_t in_sides = pool->sides != NULL ? pool->sides->idle_blocks : 0;
    return pool->idle_blocks - pool->loose_idle_blocks - in_sides;
}

/* Frees whichever was released first: the oldest loose run, the oldest extents of side groups, or
 * the leaf that the eviction policy gives up. Returns the blocks, which may be more than `wanted`.
 */
static int64_t free_next(Pool *pool, int64_t wanted)
{
    if (pool->sides != NULL && pool->sides->spare.count > 0) {
        return evict_side(pool, side_first_of(&pool->sides->spare), wanted);
    }
    int64_t blocks = wanted;
    Copy *leaf = idle_in_tree(pool) > 0 ? copies_choose(&pool->copies, &blocks) : NULL;
    const int64_t leaf_order = leaf != NULL ? leaf->run.released_order : INT64_MAX;
    const int64_t loose_order =
        pool->oldest_loose != NULL ? pool->oldest_loose->released_order : INT64_MAX;
    if (pool->sides != NULL) {
        Extent *extent = side_first_of(&pool->sides->aging);
        extent = extent == NULL && leaf == NULL ? side_first_of(&pool->sides->kept) : extent;
        int64_t freed = 0;
        for (; extent != NULL && extent->released_order < MIN(leaf_order, loose_order) &&
               freed < wanted;
             extent = side_first_of(&pool->sides->aging)) {
            freed += evict_side(pool, extent, wanted - freed);
        }
        if (freed > 0) {
            return freed;
        }
    }
    return leaf == NULL || loose_order <= leaf_order ? use_oldest_loose(pool, wanted)
                                                     : evict(pool, leaf, blocks);
}

void pool_find_owed(Pool *pool)
{
    int64_t short_blocks = pool->owed_blocks - pool->empty_blocks;
    pool->empty_blocks = MAX(-short_blocks, 0);
    pool->owed_blocks = 0;
    while (short_blocks > 0) {
        short_blocks -= free_next(pool, short_blocks);
        pool->empty_blocks += MAX(-short_blocks, 0);
    }
}

void pool_catch_up(Pool *pool)
{
    const int64_t idle_before = pool->idle_blocks;
    if (pool->owed_blocks > 0) {
        pool_find_owed(pool);
    }
    if (*pool->now_ns > pool->settled_ns) {
        pool->idle_block_ns += 0.5 * (double)(idle_before + pool->idle_blocks) *
                               (double)(*pool->now_ns - pool->settled_ns);
        pool->settled_ns = *pool->now_ns;
    }
}

Match pool_match(Pool *pool, Path *path, int32_t limit, int64_t ready_by_ns)
{
    pool_settle(pool);
    Match match = {0};
    Walk walk = tree_walk_from(&pool->copies.tree.root, path);
    while (match.blocks < limit && match.blocks == walk.node->end) {
        int32_t end = 0;
        Node *node = tree_next(&pool->copies.tree, &walk, limit, &end);
        if (node == NULL || node->copies == NULL || node->copies->ready_ns > ready_by_ns) {
            break;
        }
        match.idle_blocks += node->copies->pins == 0 ? end - match.blocks : 0;
        match.ready_ns = MAX(match.ready_ns, node->copies->ready_ns);
        match.blocks = end;
        walk.node = node;
    }
    return match;
}

int32_t pool_usable_blocks(Pool *pool, Path *path, int32_t limit, int64_t ready_by_ns)
{
    const int32_t blocks = pool_match(pool, path, limit, ready_by_ns).blocks;
    if (pool->sides == NULL) {
        return blocks;
    }
    const KvLayout *layout = pool->sides->layout;
    const int32_t tokens = (layout->has_primary ? blocks : limit) * layout->block_size;
    return side_hit_tokens(pool->sides, path, tokens, ready_by_ns) / layout->block_size;
}

int32_t pool_stored_before(Pool *pool, Path *path, int32_t matched, int64_t time_ns)
{
    Walk walk = tree_walk_from(&pool->copies.tree.root, path);
    int32_t blocks = 0;
    while (blocks < matched && blocks == walk.node->end) {
        int32_t end = 0;
        walk.node = tree_next(&pool->copies.tree, &walk, matched, &end);
        if (walk.node == NULL || walk.node->copies == NULL) {
            return matched; /* the hit is in side groups alone, which keep no times */
        }
        const int32_t stored_end = copy_end_stored_before(walk.node->copies, time_ns);
        blocks = MIN(end, stored_end);
    }
    return blocks;
}

/* Moves on to a node that lies wholly on the path and within `limit`, making one if need be. */
static Node *descend(Pool *pool, Walk *walk, int32_t limit)
{
    int32_t end = limit;
    Node *node = tree_next(&pool->copies.tree, walk, limit, &end);
    if (node == NULL) {
        node = tree_grow(&pool->copies.tree, walk, limit);
    } else if (end < node->end) {
        node = copies_split(&pool->copies, node, end);
    }
    return walk->node = node;
}

static void hold(Pool *pool, Holding *holding, Copy *copy)
{
    Piece *piece = slab_take(&pool->pieces);
    *piece = (Piece){holding->deepest, copy, copy->run.first_block};
    *holding = (Holding){piece, copy->node->end};
}

static void pin(Pool *pool, Holding *holding, Copy *copy)
{
    if (copy->pins++ == 0) {
        pool->idle_blocks -= copy->run.blocks;
        pool->free_blocks -= copy->run.blocks;
        copies_rank(&pool->copies, copy);
    }
    hold(pool, holding, copy);
}

static Walk walk_on_from(Pool *pool, const Holding *holding, Path *path)
{
    const Piece *deepest = holding->deepest;
    return tree_walk_from(deepest != NULL ? deepest->copy->node : &pool->copies.tree.root, path);
}

void pool_adopt(Pool *pool, Holding *holding, Path *path, int32_t end_block)
{
    pool_settle(pool);
    const int32_t held = holding->blocks;
    for (Walk walk = walk_on_from(pool, holding, path); holding->blocks < end_block;) {
        Walk ahead = walk;
        const Node *next = tree_next(&pool->copies.tree, &ahead, end_block, &(int32_t){0});
        if (next == NULL || next->copies == NULL) {
            break;
        }
        pin(pool, holding, descend(pool, &walk, end_block)->copies);
    }
    pool->free_blocks += holding->blocks - held;
    pool->empty_blocks += holding->blocks - held;
}

void pool_pin(Pool *pool, Holding *holding, Path *path, int32_t blocks, const KvsimJob *job)
{
    pool_settle(pool);
    Copies *copies = &pool->copies;
    Walk walk = tree_walk_from(&copies->tree.root, path);
    while (holding->blocks < blocks) {
        Copy *copy = descend(pool, &walk, blocks)->copies;
        pin(pool, holding, copy);
        copy->run.hits += copy->run.hits < INT32_MAX;
        if (copies->eviction->hit != NULL) {
            copies->eviction->hit(copies->state, &copy->run, job);
        }
    }
}

/* Adds the blocks to the holder's deepest run, if nobody else has a part in it or could tell. */
static bool lengthen(Pool *pool, Holding *holding, const Path *path, int32_t end_block,
                     int64_t ready_ns)
{
    Copy *copy = holding->deepest != NULL ? holding->deepest->copy : NULL;
    if (copy == NULL || pool->keeps_runs_apart || !pool->copies.eviction->joins_runs ||
        copy->run.hits > 0 || copy->node->path != path || copy->ready_ns != ready_ns ||
        !copy_can_resize(copy)) {
        return false;
    }
    holding->blocks = MAX(holding->blocks, end_block);
    copies_resize(&pool->copies, copy, holding->blocks);
    return true;
}

void pool_store(Pool *pool, Holding *holding, Path *path, int32_t end_block, int64_t ready_ns,
                const KvsimJob *job)
{
    pool_settle(pool);
    if (lengthen(pool, holding, path, end_block, ready_ns)) {
        return;
    }
    Copies *copies = &pool->copies;
    Walk walk = walk_on_from(pool, holding, path);
    const int64_t order = ++pool->acts;
    while (holding->blocks < end_block) {
        Node *node = descend(pool, &walk, end_block);
        if (node->copies != NULL && node->copies->seams != NULL) {
            node = copies_unfold_from(copies, node, 0);
            walk = tree_walk_from(node, path);
        }
        Copy *copy = copies_add(copies, node);
        copy->ready_ns = ready_ns;
        copy->run.stored_order = order;
        copy->run.stored_ns = *pool->now_ns;
        hold(pool, holding, copy);
        if (copies->eviction->stored != NULL) {
            copies->eviction->stored(copies->state, &copy->run, job);
        }
    }
}

static void unpin(Pool *pool, Copy *copy, const KvsimJob *job)
{
    if (--copy->pins > 0) {
        return;
    }
    Copies *copies = &pool->copies;
    pool->idle_blocks += copy->run.blocks;
    pool->free_blocks += copy->run.blocks;
    copy->run.released_order = pool->acts;
    copy->run.released_ns = *pool->now_ns;
    if (copies->eviction->released != NULL) {
        copies->eviction->released(copies->state, &copy->run, job);
    }
    copies_rank(copies, copy);
}

/* Unpins a holder's copies, deepest first. `lower` is the one before, or NULL. Returns the copy
 * that now has its blocks. */
static Copy *unpin_above(Pool *pool, Copy *copy, Copy *lower, const KvsimJob *job)
{
    unpin(pool, copy, job);
    if (lower == NULL || copy->pins > 0 || MAX(copy->ready_ns, lower->ready_ns) > *pool->now_ns) {
        return copy;
    }
    if (pool->keeps_runs_apart || !pool->copies.eviction->joins_released_runs) {
        const bool folded =
            pool->copies.folding.is_allowed && copies_fold(&pool->copies, copy, lower);
        return folded ? lower : copy;
    }
    if (!copy_can_join(lower)) {
        return copy;
    }
    copies_join(&pool->copies, lower);
    return lower;
}

static void unpin_all(Pool *pool, Holding *holding, const KvsimJob *job)
{
    Copy *lower = NULL;
    for (Piece *piece = holding->deepest, *above = NULL; piece != NULL; piece = above) {
        for (Copy *copy = piece->copy, *next = NULL; copy != NULL; copy = next) {
            next = copy->run.first_block > piece->first_block ? copy->above : NULL;
            lower = unpin_above(pool, copy, lower, job);
        }
        above = piece->above;
        slab_give(&pool->pieces, piece);
    }
    *holding = (Holding){0};
}

/* With no idle copy in the tree, none can have its turn between two loose runs. */
static void queue_loose_blocks(Pool *pool, int64_t blocks, bool cached)
{
    if (pool->oldest_loose != NULL && pool->newest_loose->cached == cached &&
        pool->idle_blocks == pool->loose_idle_blocks) {
        pool->newest_loose->blocks += blocks;
        return;
    }
    LooseRun *run = slab_take(&pool->loose_runs);
    *run = (LooseRun){.blocks = blocks, .released_order = pool->acts, .cached = cached};
    *(pool->oldest_loose != NULL ? &pool->newest_loose->newer : &pool->oldest_loose) = run;
    pool->newest_loose = run;
}

void pool_release_unhashed(Pool *pool, int64_t blocks)
{
    if (pool->owed_blocks > 0) {
        pool_find_owed(pool);
    }
    pool->free_blocks += blocks;
    if (pool->queues_empty_blocks && blocks > 0) {
        queue_loose_blocks(pool, blocks, false);
    } else {
        pool->empty_blocks += blocks;
    }
}

void pool_release(Pool *pool, Holding *holding, int64_t private_blocks, const KvsimJob *job)
{
    pool_settle(pool);
    pool->acts++;
    pool_release_unhashed(pool, private_blocks);
    unpin_all(pool, holding, job);
}

void pool_release_unreachable(Pool *pool, int64_t cached_blocks, int64_t private_blocks)
{
    pool_release(pool, &(Holding){0}, private_blocks, NULL);
    queue_loose_blocks(pool, cached_blocks, true);
    pool->free_blocks += cached_blocks;
    pool->idle_blocks += cached_blocks;
    pool->loose_idle_blocks += cached_blocks;
}

void pool_return(Pool *pool, int64_t blocks)
{
    pool_settle(pool);
    pool->free_blocks += blocks;
    pool->empty_blocks += blocks;
}

int32_t pool_visit(Pool *pool, Path *path, int32_t blocks, int64_t ready_ns, const KvsimJob *job)
{
    const int32_t found = pool_match(pool, path, blocks, KVSIM_NEVER).blocks;
    Holding holding = {0};
    pool_pin(pool, &holding, path, found, job);
    const int32_t added = (int32_t)MIN(blocks - found, pool->free_blocks);
    pool_take(pool, added);
    pool_store(pool, &holding, path, found + added, ready_ns, job);
    pool_release(pool, &holding, 0, job);
    return found;
}

void pool_make_empty(Pool *pool, int64_t blocks)
{
    blocks = MIN(blocks, pool->free_blocks);
    pool_take(pool, blocks);
    pool_return(pool, blocks);
}

static void clear_sides(Pool *pool, const List *queue)
{
    for (Extent *extent = side_first_of(queue); extent != NULL; extent = side_first_of(queue)) {
        const int32_t blocks = extent->end - extent->first;
        pool->idle_blocks -= blocks;
        pool->empty_blocks += blocks;
        side_trim(pool->sides, extent, blocks);
    }
}

void pool_clear(Pool *pool)
{
    pool_settle(pool);
    if (pool->sides != NULL) {
        clear_sides(pool, &pool->sides->aging);
        clear_sides(pool, &pool->sides->kept);
        clear_sides(pool, &pool->sides->spare);
    }
    for (LooseRun *run = pool->oldest_loose; run != NULL; run = run->newer) {
        run->cached = false;
    }
    pool->idle_blocks -= pool->loose_idle_blocks;
    pool->loose_idle_blocks = 0;
    while (pool->idle_blocks > 0) {
        int64_t blocks = pool->idle_blocks;
        Copy *leaf = copies_choose(&pool->copies, &blocks);
        pool->idle_blocks -= blocks;
        pool->empty_blocks += blocks;
        copies_trim(&pool->copies, leaf, (int32_t)blocks);
    }
}

static void change_wanted(Pool *pool, Node *node, int32_t change, int64_t order)
{
    const bool was_wanted = node->wanted > 0;
    const bool sooner = !was_wanted || order < node->wanted_order;
    node->wanted += change;
    if (sooner) {
        node->wanted_order = order;
    }
    for (Copy *copy = node->copies; copy != NULL; copy = copy->newer) {
        copy->run.wanted = node->wanted;
        copy->run.wanted_order = node->wanted_order;
        if (sooner || node->wanted == 0) {
            copies_rank(&pool->copies, copy);
        }
    }
}

Node *pool_want(Pool *pool, Path *path, int32_t blocks, int64_t order)
{
    pool_settle(pool);
    Walk walk = tree_walk_from(&pool->copies.tree.root, path);
    while (walk.node->end < blocks) {
        change_wanted(pool, descend(pool, &walk, blocks), 1, order);
    }
    return walk.node;
}

void pool_unwant(Pool *pool, Node *end)
{
    pool_settle(pool);
    for (Node *node = end; node->parent != NULL; node = node->parent) {
        change_wanted(pool, node, -1, KVSIM_NEVER);
    }
    tree_prune(&pool->copies.tree, end);
}
