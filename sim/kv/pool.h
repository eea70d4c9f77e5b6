/* A pool of KV blocks with a prefix cache: a GPU's, a lower tier's, or a router's picture of one.
 *
 * Blocks are counted, never named. Each is held (pinned in the tree, or taken and still private),
 * idle (cached, with no user) or empty. As in vLLM, idle blocks count as free, and a block is
 * evicted at the moment that it is taken for something else.
 *
 * Taking only counts. The evictions that it owes are made before anything next looks at the tree,
 * so a decode step never touches the tree, and how steps are grouped cannot change what goes.
 *
 * The tree holds the primary KV group. Side groups share its free blocks, through `sides`. */
#ifndef SIM_KV_POOL_H
#define SIM_KV_POOL_H

#include "sim/kv/copies.h"
#include "sim/kv/side_cache.h"

/* The cached blocks that one user pins: the first `blocks` of its path. Starts zeroed. */
typedef struct {
    struct Piece *deepest;
    int32_t blocks;
} Holding;

typedef struct {
    int32_t blocks;
    int32_t idle_blocks; /* pinning these takes them from the free ones */
    int64_t ready_ns;    /* when the last transfer into them ends */
} Match;

/* Free blocks outside the tree, which wait their turn by release order. */
typedef struct LooseRun {
    struct LooseRun *newer;
    int64_t blocks;
    int64_t released_order;
    bool cached;
} LooseRun;

typedef struct Pool {
    Copies copies;
    const int64_t *now_ns;
    int64_t total_blocks;
    int64_t free_blocks;
    int64_t owed_blocks; /* taken, but not yet found among the idle and empty ones */
    int64_t idle_blocks;
    int64_t evictions;
    int64_t acts; /* numbers each storing and releasing */

    int64_t empty_blocks;     /* those that are used before any eviction */
    bool queues_empty_blocks; /* vLLM 0.19: released ones wait their turn instead */
    LooseRun *oldest_loose, *newest_loose;
    int64_t loose_idle_blocks; /* see pool_release_unreachable() */
    Slab pieces, loose_runs;

    SideCache *sides; /* NULL if the layout has no side group */
    Slab side_tables, side_holds;

    bool evicts_whole_leaves; /* SGLang: what a leaf has beyond the need becomes empty */
    bool keeps_runs_apart;    /* so that each has its own `stored_ns`, whatever eviction allows */

    double idle_block_ns; /* idle blocks over time, interpolated between settlements */
    int64_t settled_ns;

    /* Told before the last blocks of a prefix are evicted; may be NULL. */
    void (*before_eviction)(void *context, const struct Pool *pool, Path *path, int32_t end_block);
    void *eviction_context;
} Pool;

/* The pool must not move afterwards. Set `copies.state` before using it. */
void pool_init(Pool *pool, Arena *arena, int64_t blocks, const KvsimEviction *eviction,
               const int64_t *now_ns);

/* The layout must outlast the pool. */
void pool_add_sides(Pool *pool, Arena *arena, const KvLayout *layout);

/* The share of its blocks that are not free. */
static inline double pool_usage(const Pool *pool)
{
    return (double)(pool->total_blocks - pool->free_blocks) / (double)pool->total_blocks;
}

/* The caller has checked `free_blocks`. */
static inline void pool_take(Pool *pool, int64_t blocks)
{
    pool->free_blocks -= blocks;
    pool->owed_blocks += blocks;
}

/* Makes the evictions that are owed, without a look at the clock. */
void pool_find_owed(Pool *pool);
void pool_catch_up(Pool *pool);

/* Makes the evictions that are owed. Every function below starts with it. */
static inline void pool_settle(Pool *pool)
{
    if (pool->owed_blocks > 0 || *pool->now_ns > pool->settled_ns) {
        pool_catch_up(pool);
    }
}

/* The longest cached start of the path, up to `limit`, that is filled by `ready_by_ns`. */
Match pool_match(Pool *pool, Path *path, int32_t limit, int64_t ready_by_ns);
/* The same, as far as every side group can serve it too. */
int32_t pool_usable_blocks(Pool *pool, Path *path, int32_t limit, int64_t ready_by_ns);
/* Of the `matched` blocks that it found, the first ones that were stored before this time. */
int32_t pool_stored_before(Pool *pool, Path *path, int32_t matched, int64_t time_ns);
/* Pins what pool_match() found, taking the oldest copy of each block. `holding` is empty. */
void pool_pin(Pool *pool, Holding *holding, Path *path, int32_t blocks, const KvsimJob *job);
/* Enters taken blocks in the cache, as the path's blocks from the holding's end to `end_block`. */
void pool_store(Pool *pool, Holding *holding, Path *path, int32_t end_block, int64_t ready_ns,
                const KvsimJob *job);
/* Pins the cached blocks from the holding's end towards `end_block`, and gives back as many taken
 * ones that held the same tokens. */
void pool_adopt(Pool *pool, Holding *holding, Path *path, int32_t end_block);
/* Gives back taken blocks that were never stored, as part of the latest act. */
void pool_release_unhashed(Pool *pool, int64_t blocks);
/* Gives back taken blocks that were never stored, and then the holding, deepest first. */
void pool_release(Pool *pool, Holding *holding, int64_t private_blocks, const KvsimJob *job);
/* Gives back taken blocks that count as cached, though no request will ever ask for them. If the
 * eviction part `queues_empty_blocks`, this equals storing and releasing them, without the tree. */
void pool_release_unreachable(Pool *pool, int64_t cached_blocks, int64_t private_blocks);
/* Gives back taken blocks that were never used. They are the first to be taken again. */
void pool_return(Pool *pool, int64_t blocks);

/* Looks up the first `blocks` of the path, stores those that are missing as far as there is room,
 * and releases them all. Returns how many it found. */
int32_t pool_visit(Pool *pool, Path *path, int32_t blocks, int64_t ready_ns, const KvsimJob *job);
/* Evicts until this many of the free blocks are empty, or all are. */
void pool_make_empty(Pool *pool, int64_t blocks);
/* Evicts every idle block. */
void pool_clear(Pool *pool);

/* Marks the first `blocks` of the path as wanted, whether or not they are cached yet, by the
 * request that arrived in this order. */
NEVER_NULL Node *pool_want(Pool *pool, Path *path, int32_t blocks, int64_t order);
void pool_unwant(Pool *pool, Node *end);

/* Recounts the tree. `*pinned_blocks` is each pinned block once; `*pin_count` is each pin. */
bool pool_audit(const Pool *pool, int64_t *pinned_blocks, int64_t *pin_count, KvsimError *error);

#endif
