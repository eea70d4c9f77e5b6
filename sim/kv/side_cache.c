#include "sim/kv/side_cache.h"

#include <string.h>

enum {
    FIRST_BUCKETS = 64,
    SHARED_HITS = 2 /* a conversation's next turn hits once; more is a shared prefix */
};

/* Files a strip under one span of its path. */
typedef struct SpanEntry {
    struct SpanEntry *next, **from; /* in its bucket */
    struct SpanEntry *sibling;      /* of the same strip */
    Strip *strip;
    Span span;
} SpanEntry;

void side_cache_init(SideCache *cache, Arena *arena, const KvLayout *layout, bool follows_primary)
{
    *cache = (SideCache){
        .arena = arena,
        .layout = layout,
        .strips = slab_of(arena, sizeof(Strip) + (size_t)layout->side_count * sizeof(List)),
        .extents = slab_of(arena, sizeof(Extent)),
        .entries = slab_of(arena, sizeof(SpanEntry)),
        .buckets = ARENA_ARRAY(arena, SpanEntry *, FIRST_BUCKETS),
        .bucket_count = FIRST_BUCKETS,
        .follows_primary = follows_primary,
    };
}

/* ---- Finding strips ---- */

static void file_entry(SideCache *cache, SpanEntry *entry)
{
    SpanEntry **bucket = &cache->buckets[entry->span.key & (cache->bucket_count - 1)];
    entry->next = *bucket;
    entry->from = bucket;
    if (*bucket != NULL) {
        (*bucket)->from = &entry->next;
    }
    *bucket = entry;
}

static void grow_table(SideCache *cache)
{
    SpanEntry **old = cache->buckets;
    const size_t old_count = cache->bucket_count;
    cache->buckets = arena_alloc_table(cache->arena, 4 * old_count, sizeof(SpanEntry *));
    cache->bucket_count = 4 * old_count;
    for (size_t i = 0; i < old_count; i++) {
        for (SpanEntry *entry = old[i], *next = NULL; entry != NULL; entry = next) {
            next = entry->next;
            file_entry(cache, entry);
        }
    }
    arena_free(old);
}

static inline void file_under(SideCache *cache, Strip *strip, int32_t span)
{
    if (++cache->entry_count > cache->bucket_count) {
        grow_table(cache);
    }
    SpanEntry *entry = slab_take(&cache->entries);
    entry->strip = strip;
    entry->span = strip->path->spans[span];
    entry->sibling = strip->entries;
    strip->entries = entry;
    file_entry(cache, entry);
}

static SpanEntry *next_with_key(SpanEntry *entry, uint64_t key)
{
    while (entry != NULL && entry->span.key != key) {
        entry = entry->next;
    }
    return entry;
}

static SpanEntry *first_entry(const SideCache *cache, const Span *span)
{
    return next_with_key(cache->buckets[span->key & (cache->bucket_count - 1)], span->key);
}

static SpanEntry *next_entry(const SpanEntry *entry)
{
    return next_with_key(entry->next, entry->span.key);
}

/* A block is named like the primary block that holds its last token. */
static int32_t primary_block_of(const SideCache *cache, int32_t group, int32_t block)
{
    const int64_t size = cache->layout->sides[group].block_size;
    const int64_t primary_size = cache->layout->block_size;
    return size == primary_size ? block : (int32_t)(((block + 1) * size - 1) / primary_size);
}

/* The group's blocks that are named by the first `primary_blocks`. */
static int32_t blocks_within(const SideCache *cache, int32_t group, int32_t primary_blocks)
{
    const int64_t size = cache->layout->sides[group].block_size;
    const int64_t primary_size = cache->layout->block_size;
    return size == primary_size ? primary_blocks
                                : (int32_t)MIN(primary_blocks * primary_size / size, INT32_MAX);
}

/* Where a strip and a path part ways, at the latest, within one span. */
static int32_t shared_end(const SideCache *cache, int32_t group, const SpanEntry *entry,
                          const Span *span)
{
    return blocks_within(cache, group, MIN(entry->span.end_block, span->end_block));
}

static Extent *extent_at(Link *link)
{
    return link != NULL ? OWNER_OF(link, Extent, in_strip) : NULL;
}

/* The last extent that starts before the block, or NULL. Decoding leaves one for each block, so the
 * distance from the end tells which way is shorter. */
static Extent *extent_before(const List *list, int32_t block)
{
    Extent *extent = extent_at(list->first);
    if (extent == NULL || extent->first >= block) {
        return NULL;
    }
    Extent *last = extent_at(list->last);
    if (last->first - block < list->count / 2) {
        while (last->first >= block) {
            last = extent_at(last->in_strip.previous);
        }
        return last;
    }
    for (Extent *next = extent_after(extent); next != NULL && next->first < block;
         next = extent_after(next)) {
        extent = next;
    }
    return extent;
}

/* ---- Strips and extents ---- */

Strip *strip_create(SideCache *cache, Path *path)
{
    Strip *strip = memset(slab_take(&cache->strips), 0, cache->strips.item_bytes);
    strip->path = path_share(path);
    strip->references = 1;
    return strip;
}

void strip_drop(SideCache *cache, Strip *strip)
{
    if (--strip->references > 0) {
        return;
    }
    for (SpanEntry *entry = strip->entries, *sibling = NULL; entry != NULL; entry = sibling) {
        sibling = entry->sibling;
        *entry->from = entry->next;
        if (entry->next != NULL) {
            entry->next->from = entry->from;
        }
        slab_give(&cache->entries, entry);
        cache->entry_count--;
    }
    path_drop(strip->path);
    slab_give(&cache->strips, strip);
}

static inline void file_strip(SideCache *cache, Strip *strip, int32_t first_block,
                              int32_t last_block)
{
    const Span *spans = strip->path->spans;
    if (strip->entries == NULL) {
        strip->first_span = path_span_of(strip->path, first_block);
        strip->end_span = strip->first_span + 1;
        file_under(cache, strip, strip->first_span);
    }
    while (strip->first_span > 0 && spans[strip->first_span - 1].end_block > first_block) {
        file_under(cache, strip, --strip->first_span);
    }
    while (spans[strip->end_span - 1].end_block <= last_block) {
        file_under(cache, strip, strip->end_span++);
    }
}

ALWAYS_INLINE Extent *side_store(SideCache *cache, Strip *strip, int32_t group, BlockRange blocks,
                                 int64_t order, int64_t ready_ns)
{
    file_strip(cache, strip, primary_block_of(cache, group, blocks.first),
               primary_block_of(cache, group, blocks.end - 1));
    Extent *extent = slab_take(&cache->extents);
    *extent = (Extent){.strip = strip,
                       .first = blocks.first,
                       .end = blocks.end,
                       .group = group,
                       .pins = 1,
                       .stored_order = order,
                       .ready_ns = ready_ns};
    List *list = &strip->extents[group];
    Extent *before = extent_at(list->last);
    if (before != NULL && before->first >= blocks.first) {
        before = extent_before(list, blocks.first);
    }
    list_insert_after(list, before != NULL ? &before->in_strip : NULL, &extent->in_strip);
    strip->references++;
    return extent;
}

Extent *side_split(SideCache *cache, Extent *extent, int32_t block)
{
    Extent *rest = slab_take(&cache->extents);
    *rest = *extent;
    rest->first = extent->end = block;
    list_insert_after(&extent->strip->extents[extent->group], &extent->in_strip, &rest->in_strip);
    if (extent->queue != NULL) {
        list_insert_after(extent->queue, extent->in_queue.previous, &rest->in_queue);
    }
    extent->strip->references++;
    return rest;
}

int32_t side_pin(SideCache *cache, Extent *extent)
{
    extent->hits += extent->hits < SHARED_HITS;
    if (extent->pins++ > 0) {
        return 0;
    }
    list_remove(extent->queue, &extent->in_queue);
    extent->queue = NULL;
    cache->idle_blocks -= extent->end - extent->first;
    return extent->end - extent->first;
}

int32_t side_unpin(SideCache *cache, Extent *extent, int64_t order)
{
    if (--extent->pins > 0) {
        return 0;
    }
    extent->queue = cache->follows_primary ? &cache->kept : &cache->aging;
    extent->released_order = order;
    list_append(extent->queue, &extent->in_queue);
    cache->idle_blocks += extent->end - extent->first;
    return extent->end - extent->first;
}

ALWAYS_INLINE void side_trim(SideCache *cache, Extent *extent, int32_t blocks)
{
    cache->idle_blocks -= blocks;
    extent->end -= blocks;
    if (extent->end == extent->first) {
        Strip *strip = extent->strip;
        list_remove(extent->queue, &extent->in_queue);
        list_remove(&strip->extents[extent->group], &extent->in_strip);
        slab_give(&cache->extents, extent);
        strip_drop(cache, strip);
    }
}

/* ---- Lookups ---- */

static BlockRange last_in_strip(const List *list, int32_t end, int64_t ready_by_ns)
{
    const Extent *extent = extent_before(list, end);
    while (extent != NULL && extent->ready_ns > ready_by_ns) {
        extent = extent_at(extent->in_strip.previous);
    }
    return extent != NULL ? (BlockRange){extent->first, MIN(extent->end, end)} : (BlockRange){0};
}

BlockRange side_last_cached(const SideCache *cache, int32_t group, const Path *path, int32_t end,
                            int64_t ready_by_ns)
{
    if (end <= 0) {
        return (BlockRange){0};
    }
    for (int32_t i = path_span_of(path, primary_block_of(cache, group, end - 1)); i >= 0; i--) {
        const Span *span = &path->spans[i];
        BlockRange best = {0};
        for (const SpanEntry *entry = first_entry(cache, span); entry != NULL && best.end < end;
             entry = next_entry(entry)) {
            const int32_t shared = shared_end(cache, group, entry, span);
            const BlockRange found =
                last_in_strip(&entry->strip->extents[group], MIN(end, shared), ready_by_ns);
            best = found.end > best.end ? found : best;
        }
        if (best.end > (i > 0 ? blocks_within(cache, group, span[-1].end_block) : 0)) {
            return best;
        }
    }
    return (BlockRange){0};
}

/* The longest hit up to `tokens` for which the group has every block that it still needs. */
static int32_t group_hit_tokens(const SideCache *cache, int32_t group, const Path *path,
                                int32_t tokens, int64_t ready_by_ns)
{
    const SideGroup *side = &cache->layout->sides[group];
    const int32_t unit = cache->layout->hit_unit_tokens;
    int32_t cached_from = tokens / side->block_size;
    while (cached_from > side_passed_blocks(side, tokens)) {
        const BlockRange found = side_last_cached(cache, group, path, cached_from, ready_by_ns);
        if (found.end == cached_from) {
            cached_from = found.first;
            continue;
        }
        const int32_t chunk_start = side->type == KVSIM_KV_CHUNKED
                                        ? side_passed_blocks(side, tokens) * side->block_size
                                        : 0;
        tokens = MAX(found.end * side->block_size, chunk_start);
        tokens -= tokens % unit;
        cached_from = tokens / side->block_size;
    }
    return tokens;
}

int32_t side_hit_tokens(const SideCache *cache, const Path *path, int32_t tokens,
                        int64_t ready_by_ns)
{
    const int32_t count = cache->layout->side_count;
    tokens -= tokens % cache->layout->hit_unit_tokens;
    for (int32_t group = 0, agreeing = 0; agreeing < count && tokens > 0;
         group = group + 1 < count ? group + 1 : 0) {
        const int32_t served = group_hit_tokens(cache, group, path, tokens, ready_by_ns);
        agreeing = served == tokens ? agreeing + 1 : 1;
        tokens = served;
    }
    return tokens;
}

SideCopy side_find(const SideCache *cache, int32_t group, const Path *path, BlockRange blocks)
{
    const int32_t block = blocks.first;
    const Span *span = &path->spans[path_span_of(path, primary_block_of(cache, group, block))];
    SideCopy copy = {.end = blocks.end};
    for (const SpanEntry *entry = first_entry(cache, span); entry != NULL;
         entry = next_entry(entry)) {
        const int32_t shared = shared_end(cache, group, entry, span);
        const List *list = &entry->strip->extents[group];
        if (shared <= block || list->count == 0) {
            continue;
        }
        Extent *extent = extent_before(list, block + 1);
        if (extent == NULL || extent->end <= block) {
            const Extent *next = extent != NULL ? extent_after(extent) : extent_at(list->first);
            copy.end = next != NULL ? MIN(copy.end, next->first) : copy.end;
            continue;
        }
        copy.end = MIN(copy.end, MIN(extent->end, shared));
        copy.newest_order = MAX(copy.newest_order, extent->stored_late ? 0 : extent->stored_order);
        if (copy.extent == NULL || extent->stored_order < copy.extent->stored_order) {
            copy.extent = extent;
        }
    }
    return copy;
}

/* ---- Following the primary blocks ---- */

static int64_t evict_strip_beyond(SideCache *cache, Strip *strip, int32_t primary_blocks)
{
    int64_t evicted = 0;
    for (int32_t group = 0; group < cache->layout->side_count; group++) {
        const int32_t first = blocks_within(cache, group, primary_blocks);
        for (Extent *extent = extent_at(strip->extents[group].last), *before = NULL;
             extent != NULL && extent->end > first; extent = before) {
            before = extent_at(extent->in_strip.previous);
            if (extent->pins == 0) {
                const int32_t blocks = extent->end - MAX(extent->first, first);
                evicted += blocks;
                side_trim(cache, extent, blocks);
            }
        }
    }
    return evicted;
}

int64_t side_evict_beyond(SideCache *cache, const Path *path, BlockRange primary)
{
    int64_t evicted = 0;
    const Span *span = &path->spans[path_span_of(path, primary.first)];
    for (int32_t block = primary.first; block < primary.end; block = span++->end_block) {
        for (SpanEntry *entry = first_entry(cache, span), *next = NULL; entry != NULL;
             entry = next) {
            next = next_entry(entry);
            if (entry->span.end_block > block) {
                Strip *strip = entry->strip;
                strip->references++;
                evicted += evict_strip_beyond(cache, strip, block);
                strip_drop(cache, strip);
            }
        }
    }
    return evicted;
}

static void supersede_strip(SideCache *cache, const Strip *strip, int32_t primary_blocks)
{
    for (int32_t group = 0; group < cache->layout->side_count; group++) {
        const int32_t end = blocks_within(cache, group, primary_blocks);
        for (Extent *extent = extent_at(strip->extents[group].first);
             extent != NULL && extent->end <= end; extent = extent_after(extent)) {
            if (extent->queue == &cache->kept && extent->hits < SHARED_HITS) {
                list_remove(&cache->kept, &extent->in_queue);
                extent->queue = &cache->aging;
                list_append(&cache->aging, &extent->in_queue);
            }
        }
    }
}

void side_spare_released(SideCache *cache, int64_t order, int32_t end_block, BlockRange fork)
{
    for (Link *link = cache->kept.last, *before = NULL; link != NULL; link = before) {
        Extent *extent = OWNER_OF(link, Extent, in_queue);
        before = link->previous;
        if (extent->released_order != order) {
            return;
        }
        if (extent->hits == 0 && extent->first < end_block &&
            (extent->end <= fork.first || extent->first >= fork.end)) {
            if (extent->end > end_block) {
                side_split(cache, extent, end_block);
            }
            list_remove(&cache->kept, &extent->in_queue);
            extent->queue = &cache->spare;
            list_append(&cache->spare, &extent->in_queue);
        }
    }
}

void side_supersede(SideCache *cache, const Path *path, int32_t primary_blocks)
{
    const Span *span = path->spans;
    for (int32_t block = 0; block < primary_blocks; block = span++->end_block) {
        for (const SpanEntry *entry = first_entry(cache, span); entry != NULL;
             entry = next_entry(entry)) {
            const int32_t shared = MIN(entry->span.end_block, span->end_block);
            supersede_strip(cache, entry->strip, MIN(shared, primary_blocks));
        }
    }
}

void side_count(const SideCache *cache, int64_t *pinned_blocks, int64_t *pins, int64_t *idle)
{
    for (size_t i = 0; i < cache->bucket_count; i++) {
        for (const SpanEntry *entry = cache->buckets[i]; entry != NULL; entry = entry->next) {
            const int32_t groups = entry == entry->strip->entries ? cache->layout->side_count : 0;
            for (int32_t group = 0; group < groups; group++) {
                for (const Extent *extent = extent_at(entry->strip->extents[group].first);
                     extent != NULL; extent = extent_after(extent)) {
                    *(extent->pins > 0 ? pinned_blocks : idle) += extent->end - extent->first;
                    *pins += (int64_t)extent->pins * (extent->end - extent->first);
                }
            }
        }
    }
}
