/* The cached blocks of a pool's side groups.
 *
 * A window frees its oldest blocks first, so what is cached of it need not start at the root, and a
 * tree does not fit. Instead, the blocks that one request stored form a strip, found by the spans
 * of its path. A strip has a sorted list of extents for each group:
 *
 *     window   [0, 504) idle     [504, 505) idle     [505, 513) pinned
 *     state                      [503, 504) idle                       [512, 513) pinned
 *
 * Idle extents wait in the order of their release, and each is evicted from its end. */
#ifndef SIM_KV_SIDE_CACHE_H
#define SIM_KV_SIDE_CACHE_H

#include "sim/base/list.h"
#include "sim/kv/layout.h"
#include "sim/kv/path.h"

typedef struct Strip {
    Path *path;
    struct SpanEntry *entries;
    int32_t first_span, end_span; /* those that it is filed under */
    int32_t references;           /* its extents, and its maker */
    List extents[];               /* by group */
} Strip;

typedef struct {
    Link in_strip, in_queue;
    Strip *strip;
    List *queue; /* NULL while it is pinned */
    int32_t first, end;
    int32_t group;
    int32_t pins, hits;
    bool stored_late; /* as it was released, so an earlier step had computed it */
    int64_t stored_order, released_order;
    int64_t ready_ns; /* when a transfer has filled it */
} Extent;

typedef struct {
    int32_t first, end;
} BlockRange;

typedef struct SideCache {
    Arena *arena;
    const KvLayout *layout;
    Slab strips, extents, entries;
    struct SpanEntry **buckets;
    size_t bucket_count, entry_count;
    int64_t idle_blocks;
    /* Under vLLM's LRU every idle extent is in `aging`. Any other eviction policy decides only
     * about primary blocks, and an extent is `kept` for as long as those that it goes with, unless
     * a later request has gone past it. What no prompt is likely to end at is `spare`, and goes
     * before anything else. */
    bool follows_primary;
    List aging, kept, spare;
} SideCache;

void side_cache_init(SideCache *cache, Arena *arena, const KvLayout *layout, bool follows_primary);

NEVER_NULL Strip *strip_create(SideCache *cache, Path *path);
void strip_drop(SideCache *cache, Strip *strip);

/* A new extent, pinned once. The strip has none of its blocks yet. */
NEVER_NULL Extent *side_store(SideCache *cache, Strip *strip, int32_t group, BlockRange blocks,
                              int64_t order, int64_t ready_ns);
/* The extent keeps the blocks before `block`, and the rest is returned. */
NEVER_NULL Extent *side_split(SideCache *cache, Extent *extent, int32_t block);
/* These two return the blocks that stop or start being idle. Of the extents that are released with
 * one order, the last goes first. */
int32_t side_pin(SideCache *cache, Extent *extent);
int32_t side_unpin(SideCache *cache, Extent *extent, int64_t order);

/* The last cached stretch of the path that starts before `end`, cut off there. Empty if none. */
BlockRange side_last_cached(const SideCache *cache, int32_t group, const Path *path, int32_t end,
                            int64_t ready_by_ns);
/* The longest hit, up to `tokens`, that every side group can serve. */
int32_t side_hit_tokens(const SideCache *cache, const Path *path, int32_t tokens,
                        int64_t ready_by_ns);

/* The oldest copy of a cached block, and how far it is the one to use. */
typedef struct {
    Extent *extent;
    int32_t end;
    int64_t newest_order; /* of all the block's copies */
} SideCopy;

SideCopy side_find(const SideCache *cache, int32_t group, const Path *path, BlockRange blocks);

static inline Extent *side_first_of(const List *queue)
{
    return queue->first != NULL ? OWNER_OF(queue->first, Extent, in_queue) : NULL;
}

static inline Extent *extent_after(const Extent *extent)
{
    return extent->in_strip.next != NULL ? OWNER_OF(extent->in_strip.next, Extent, in_strip) : NULL;
}

/* Evicts the last blocks of an idle extent. */
void side_trim(SideCache *cache, Extent *extent, int32_t blocks);
/* These primary blocks of the path are evicted. So are the idle blocks that no hit can reach
 * without them. Returns how many. */
int64_t side_evict_beyond(SideCache *cache, const Path *path, BlockRange primary);
/* A request has got this far along the path. What it did not need there starts to age. */
void side_supersede(SideCache *cache, const Path *path, int32_t primary_blocks);
/* Of a group's extents that were last released, with this order, gives up the blocks before
 * `end_block` first. Those that have been hit or that overlap `fork` stay kept. */
void side_spare_released(SideCache *cache, int64_t order, int32_t end_block, BlockRange fork);

/* Recounts the pinned blocks, the pins and the idle blocks. */
void side_count(const SideCache *cache, int64_t *pinned_blocks, int64_t *pins, int64_t *idle);

#endif
