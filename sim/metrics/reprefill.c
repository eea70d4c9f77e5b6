#include "sim/metrics/reprefill.h"

#include <string.h>

#include "sim/base/numbers.h"

enum {
    NOT_SEEN = -1,
    INDEX_STRIDE = 16, /* spans */
    SMALL_LOG_SPANS = 512,
    FIRST_SLOTS = 64,
    GROWTH = 4,
    MIN_REPLICA_SPANS = 1 << 12,
    FLEET_SPANS = 1 << 17 /* of each generation */
};

SeenPrefixes seen_prefixes_of(Arena *arena, int64_t replicas)
{
    int64_t spans = FLEET_SPANS;
    while (spans > MIN_REPLICA_SPANS && spans * replicas > FLEET_SPANS) {
        spans /= 2;
    }
    return (SeenPrefixes){.arena = arena, .max_spans = (size_t)spans};
}

static uint32_t tag_of(const Span *span)
{
    return MAX((uint32_t)(span->key >> 32), 1);
}

/* The tag's slot, or the empty one where it would go. */
static SeenSlot *probe(const SeenSpans *spans, uint32_t tag)
{
    uint32_t index = tag & (spans->slot_count - 1);
    while (spans->slots[index].tag != 0 && spans->slots[index].tag != tag) {
        index = (index + 1) & (spans->slot_count - 1);
    }
    return &spans->slots[index];
}

static void grow_index(Arena *arena, SeenSpans *spans)
{
    const SeenSpans full = *spans;
    spans->slot_count = MAX(GROWTH * full.slot_count, FIRST_SLOTS);
    spans->slots = arena_alloc_table(arena, spans->slot_count, sizeof(SeenSlot));
    for (uint32_t i = 0; i < full.slot_count; i++) {
        if (full.slots[i].tag != 0) {
            *probe(spans, full.slots[i].tag) = full.slots[i];
        }
    }
    arena_free(full.slots);
}

static void start_generation(SeenPrefixes *seen)
{
    SeenSpans emptied = seen->older;
    if (emptied.used > 0) {
        memset(emptied.slots, 0, emptied.slot_count * sizeof(SeenSlot));
    }
    emptied.log.count = emptied.used = 0;
    seen->older = seen->newer;
    seen->newer = emptied;
}

/* The place in the log of the path's span at `index`, given its parent's. */
static inline int32_t place_of(const SeenSpans *spans, const Path *path, int32_t index,
                               int32_t parent)
{
    const uint32_t tag = tag_of(&path->spans[index]);
    const bool has_next = parent != NOT_SEEN && (size_t)parent + 1 < spans->log.count;
    if (has_next && spans->log.items[parent + 1].tag == tag) {
        return parent + 1;
    }
    if (spans->used == 0 || (!has_next && index % INDEX_STRIDE != 0)) {
        return NOT_SEEN;
    }
    const SeenSlot *slot = probe(spans, tag);
    return slot->tag != 0 ? slot->place : NOT_SEEN;
}

static void index_next_place(Arena *arena, SeenSpans *spans, uint32_t tag)
{
    if (2 * spans->used >= spans->slot_count) {
        grow_index(arena, spans);
    }
    *probe(spans, tag) = (SeenSlot){tag, (int32_t)spans->log.count};
    spans->used++;
}

/* Logs a new span and those after it in its stride, which must be new too. Returns how many. */
static int32_t append(Arena *arena, SeenSpans *spans, const Path *path, int32_t index,
                      int32_t end_block)
{
    SeenSpan *added =
        VECTOR_RESERVE(arena, &spans->log, spans->log.count + INDEX_STRIDE) + spans->log.count;
    const int32_t max_count = INDEX_STRIDE - index % INDEX_STRIDE;
    int32_t count = 0;
    for (int32_t block = 0; count < max_count && block < end_block; count++) {
        const Span *span = &path->spans[index + count];
        block = MIN(span->end_block, end_block);
        added[count] = (SeenSpan){tag_of(span), block};
    }
    spans->log.count += count;
    return count;
}

/* Where a walk to the block must start. */
static int32_t indexed_span_before(const Path *path, int32_t block)
{
    return path_span_of(path, block) / INDEX_STRIDE * INDEX_STRIDE;
}

void seen_prefixes_add(SeenPrefixes *seen, const Path *path, int32_t first_block, int32_t end_block)
{
    end_block = MIN(end_block, path_shared_blocks(path));
    if (first_block >= end_block) {
        return;
    }
    if (seen->newer.log.count >= seen->max_spans) {
        start_generation(seen);
    }
    SeenSpans *spans = &seen->newer;
    if (spans->log.count >= SMALL_LOG_SPANS) { /* growing by steps would copy */
        VECTOR_RESERVE(seen->arena, &spans->log, seen->max_spans + SMALL_LOG_SPANS);
    }
    int32_t index = indexed_span_before(path, first_block);
    int32_t parent = NOT_SEEN;
    do {
        const int32_t place = place_of(spans, path, index, parent);
        if (place != NOT_SEEN) {
            SeenSpan *known = &spans->log.items[place];
            known->end_block = MAX(known->end_block, MIN(path->spans[index].end_block, end_block));
            parent = place;
            index++;
            continue;
        }
        if (index % INDEX_STRIDE == 0 || (size_t)parent + 1 != spans->log.count) {
            index_next_place(seen->arena, spans, tag_of(&path->spans[index]));
        }
        index += append(seen->arena, spans, path, index, end_block);
        parent = (int32_t)spans->log.count - 1;
    } while (path->spans[index - 1].end_block < end_block);
}

/* How far the path was seen without a gap, from `block` on. It stops soon after `limit`. */
static int32_t seen_end_block(const SeenSpans *spans, const Path *path, int32_t block,
                              int32_t limit)
{
    int32_t place = NOT_SEEN;
    for (int32_t index = indexed_span_before(path, block); block < limit; index++) {
        place = place_of(spans, path, index, place);
        if (place == NOT_SEEN) {
            break;
        }
        const int32_t span_end = path->spans[index].end_block;
        block = MAX(block, MIN(spans->log.items[place].end_block, span_end));
        if (block < span_end) {
            break;
        }
    }
    return block;
}

int32_t seen_prefixes_lost_blocks(const SeenPrefixes *seen, const Path *path, int32_t first_block,
                                  int32_t limit)
{
    limit = MIN(limit, path_shared_blocks(path));
    if (first_block >= limit) {
        return 0;
    }
    /* Each generation may know what follows the other's part. */
    int32_t end_block = seen_end_block(&seen->newer, path, first_block, limit);
    for (bool in_older = true; end_block < limit; in_older = !in_older) {
        const int32_t further =
            seen_end_block(in_older ? &seen->older : &seen->newer, path, end_block, limit);
        if (further == end_block) {
            break;
        }
        end_block = further;
    }
    return MIN(end_block, limit) - first_block;
}
