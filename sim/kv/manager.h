/* The KV cache manager: the one place where a request's tokens become blocks of a pool.
 *
 *     kv_find -> kv_start_blocks -> kv_attach -> kv_grow, kv_publish, kv_free_passed -> kv_release
 *
 * It knows nothing of schedulers or steps. Callers check that blocks are free before taking them,
 * and keep a request's `held_blocks` and `reserved_blocks` only through these functions. */
#ifndef SIM_KV_MANAGER_H
#define SIM_KV_MANAGER_H

#include "sim/kv/side_table.h"

typedef struct {
    Pool pool;
    KvLayout layout;
    int64_t reserved_blocks;
    int64_t step_order; /* the pool's `acts` when the latest batch began to form */
    /* A fast path: nobody else can hit the blocks of a request that shares none, so under LRU they
     * need enter the tree only if it may ask for them again. */
    bool stores_lazily;
    bool merges_duplicates; /* a block that is cached already replaces the one just computed */
} KvManager;

/* One request's blocks. It starts zeroed, but for the first two fields. */
typedef struct {
    Path *path;
    KvsimJob *job;
    Holding holding;          /* its primary blocks that are cached */
    int32_t unstored_blocks;  /* or those that count as cached, but are not in the tree */
    int32_t published_blocks; /* primary blocks that have a hash, if only for the tiers */
    SideTable *sides;         /* NULL unless it holds blocks of a layout with side groups */
} BlockTable;

typedef struct {
    int32_t tokens;
    int32_t idle_blocks;     /* pinning these takes them from the free ones */
    int32_t unusable_tokens; /* beyond `tokens`: in the primary group, but not in every other */
    bool too_fresh;          /* it ends on a state that the batch being formed has yet to compute */
    int64_t ready_ns;        /* when the last transfer into it ends */
} KvHit;

/* The manager must not move afterwards. Set `pool.copies.state` before using it. */
void kv_init(KvManager *kv, Arena *arena, const KvLayout *layout, int64_t blocks,
             const KvsimEviction *eviction, const int64_t *now_ns);

/* A hit leaves at least one token to compute. */
static inline int32_t kv_max_hit_blocks(const KvLayout *layout, int32_t known_tokens)
{
    return (known_tokens - 1) / layout->block_size;
}

KvHit kv_find_with_sides(KvManager *kv, Path *path, int32_t max_blocks, int32_t computed_tokens);

/* The match in the primary group alone. */
static inline KvHit kv_find_primary(KvManager *kv, Path *path, int32_t max_blocks)
{
    const Match match =
        pool_match(&kv->pool, path, kv->layout.caches ? max_blocks : 0, KVSIM_NEVER);
    return (KvHit){.tokens = match.blocks * kv->layout.block_size,
                   .idle_blocks = match.idle_blocks,
                   .ready_ns = match.ready_ns};
}

/* The longest hit of up to `max_blocks` primary blocks. If the request gets KV for
 * `computed_tokens` from elsewhere, the blocks that it needs for neither are not counted. */
static inline KvHit kv_find(KvManager *kv, Path *path, int32_t max_blocks, int32_t computed_tokens)
{
    if (kv->layout.side_count > 0) {
        return kv_find_with_sides(kv, path, max_blocks, computed_tokens);
    }
    return kv_find_primary(kv, path, max_blocks);
}

int64_t kv_side_start_blocks(const KvLayout *layout, int32_t hit_tokens, int32_t computed_tokens,
                             int32_t end_tokens, bool whole_prompt);

/* The new blocks that a request which holds none needs for room up to `end_tokens`. As the test of
 * a `whole_prompt`, it allows for those that a window gives back on the way. */
static inline int64_t kv_start_blocks(const KvLayout *layout, int32_t hit_tokens,
                                      int32_t computed_tokens, int32_t end_tokens,
                                      bool whole_prompt)
{
    if (layout->side_count > 0) {
        return kv_side_start_blocks(layout, hit_tokens, computed_tokens, end_tokens, whole_prompt);
    }
    return (int64_t)blocks_covering(end_tokens - hit_tokens, layout->block_size) +
           layout->fixed_blocks;
}

/* Pins a hit for a request that holds nothing. kv_grow() must follow. */
void kv_attach(KvManager *kv, BlockTable *table, KvHit hit, int32_t computed_tokens);

static inline int64_t kv_available_blocks(const KvManager *kv, const BlockTable *table)
{
    return kv->pool.free_blocks + table->job->reserved_blocks;
}

int64_t kv_side_lacking_blocks(const KvLayout *layout, const BlockTable *table, int32_t tokens);

/* The new blocks that an attached request needs for room up to `tokens`. */
static inline int64_t kv_lacking_blocks(const KvManager *kv, const BlockTable *table,
                                        int32_t tokens)
{
    if (table->sides != NULL) {
        return kv_side_lacking_blocks(&kv->layout, table, tokens);
    }
    return MAX(kv_blocks_for(&kv->layout, tokens) - table->job->held_blocks, 0);
}

/* The same as the test of a whole prompt counts them, which allows for what a window gives back. */
int64_t kv_blocks_to_prefill(const KvManager *kv, const BlockTable *table, int32_t tokens);

/* Its reserved blocks go first. */
static inline void kv_take(KvManager *kv, BlockTable *table, int64_t blocks)
{
    const int64_t reserved = MIN(blocks, table->job->reserved_blocks);
    table->job->reserved_blocks -= reserved;
    kv->reserved_blocks -= reserved;
    table->job->held_blocks += blocks;
    pool_take(&kv->pool, blocks - reserved);
}

void kv_grow_with_sides(KvManager *kv, BlockTable *table, int32_t tokens);

/* Takes the `blocks` that it lacks for `tokens`. */
static inline void kv_grow(KvManager *kv, BlockTable *table, int32_t tokens, int64_t blocks)
{
    if (table->sides != NULL) {
        kv_grow_with_sides(kv, table, tokens);
    } else {
        kv_take(kv, table, blocks);
    }
}

/* Sets the reservation, as far as free blocks allow. Returns whether it changed. */
bool kv_reserve(KvManager *kv, BlockTable *table, int64_t blocks);
/* Enters the blocks that `tokens` fill in the prefix cache. A transfer fills them by `ready_ns`. */
void kv_publish(KvManager *kv, BlockTable *table, int32_t tokens, int64_t ready_ns);

/* Releases the blocks that have left a window, a chunk or a state after `processed_tokens`. Those
 * that `hashed_tokens` fill stay cached. */
static inline void kv_free_passed(KvManager *kv, BlockTable *table, int32_t processed_tokens,
                                  int32_t hashed_tokens)
{
    table->job->held_blocks -=
        side_table_free_passed(&kv->pool, table->sides, table->path, processed_tokens,
                               kv->layout.caches ? hashed_tokens : 0);
}

/* Gives back all that it holds or reserves. Only a request that `may_return` can hit its own. */
void kv_release(KvManager *kv, BlockTable *table, bool may_return);

/* Adds to the count of pins on cached blocks, and of blocks that are held and not cached. */
void kv_count(const KvManager *kv, const BlockTable *table, int64_t *pins, int64_t *unhashed);

#endif
