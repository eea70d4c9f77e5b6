#include "sim/metrics/reprefill.h"

#include <string.h>

#include "sim/base/numbers.h"

enum {
    FIRST_SLOTS = 64,
    GROWTH = 8,
    MIN_REPLICA_SLOTS = 1 << 13,
    FLEET_SLOTS = 1 << 18 /* of each generation, which is at most half full */
};

SeenPrefixes seen_prefixes_of(Arena *arena, int64_t replicas)
{
    uint32_t slots = FLEET_SLOTS;
    while (slots > MIN_REPLICA_SLOTS && slots * replicas > FLEET_SLOTS) {
        slots /= 2;
    }
    return (SeenPrefixes){.arena = arena, .max_slots = slots};
}

static uint32_t tag_of(const Span *span)
{
    return MAX((uint32_t)(span->key >> 32), 1);
}

/* The tag's slot, or the empty one where it would go. */
static SeenSpan *probe(const SeenSpans *spans, uint32_t tag)
{
    uint32_t index = tag & (spans->slot_count - 1);
    while (spans->slots[index].tag != 0 && spans->slots[index].tag != tag) {
        index = (index + 1) & (spans->slot_count - 1);
    }
    return &spans->slots[index];
}

/* Nearly every probe misses the processor's cache, so those of one path go out together. */
static void prefetch_after(const SeenSpans *spans, const Span *span, int32_t end_block)
{
    for (; spans->slots != NULL && span->end_block < end_block; span++) {
        __builtin_prefetch(&spans->slots[tag_of(span + 1) & (spans->slot_count - 1)]);
    }
}

/* It writes the zeros itself. A fresh page that is read first would fault again when written. */
static SeenSpans emptied(Arena *arena, SeenSpan *old_slots, uint32_t count)
{
    SeenSpan *slots = arena_resize(arena, old_slots, count, sizeof *slots);
    return (SeenSpans){memset(slots, 0, count * sizeof *slots), count, 0};
}

static void make_room(SeenPrefixes *seen)
{
    const SeenSpans full = seen->newer;
    const uint32_t count = MIN(MAX(GROWTH * full.slot_count, FIRST_SLOTS), seen->max_slots);
    if (count == full.slot_count) {
        seen->newer = emptied(seen->arena, seen->older.slots, count);
        seen->older = full;
        return;
    }
    seen->newer = emptied(seen->arena, NULL, count);
    seen->newer.used = full.used;
    for (uint32_t i = 0; i < full.slot_count; i++) {
        if (full.slots[i].tag != 0) {
            *probe(&seen->newer, full.slots[i].tag) = full.slots[i];
        }
    }
    arena_free(full.slots);
}

void seen_prefixes_add(SeenPrefixes *seen, const Path *path, int32_t first_block, int32_t end_block)
{
    end_block = MIN(end_block, path_shared_blocks(path));
    if (first_block >= end_block) {
        return;
    }
    const Span *span = &path->spans[path_span_of(path, first_block)];
    prefetch_after(&seen->newer, span, end_block);
    for (; first_block < end_block; span++) {
        if (2 * seen->newer.used >= seen->newer.slot_count) {
            make_room(seen);
        }
        first_block = MIN(span->end_block, end_block);
        SeenSpan *slot = probe(&seen->newer, tag_of(span));
        seen->newer.used += slot->tag == 0;
        *slot = (SeenSpan){tag_of(span), MAX(slot->end_block, first_block)};
    }
}

static int32_t seen_end_block(const SeenSpans *spans, const Span *span)
{
    return spans->slots != NULL ? probe(spans, tag_of(span))->end_block : 0;
}

int32_t seen_prefixes_lost_blocks(const SeenPrefixes *seen, const Path *path, int32_t first_block,
                                  int32_t limit)
{
    limit = MIN(limit, path_shared_blocks(path));
    if (first_block >= limit) {
        return 0;
    }
    int32_t end_block = first_block;
    const Span *first = &path->spans[path_span_of(path, first_block)];
    for (const Span *span = first; end_block < limit; span++) {
        const int32_t newer = seen_end_block(&seen->newer, span);
        const int32_t older = newer < span->end_block ? seen_end_block(&seen->older, span) : 0;
        end_block = MAX(end_block, MIN(MAX(newer, older), span->end_block));
        if (end_block < span->end_block) {
            break;
        }
        if (span == first) {
            prefetch_after(&seen->newer, span, limit);
            prefetch_after(&seen->older, span, limit);
        }
    }
    return MIN(end_block, limit) - first_block;
}
