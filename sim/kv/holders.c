#include "sim/kv/holders.h"

#include "sim/base/numbers.h"

typedef struct {
    int32_t holder, end_block;
} Hold;

typedef struct {
    int32_t count, capacity;
    Hold items[];
} SpanHolds;

static Hold *hold_of(SpanHolds *holds, int32_t holder)
{
    for (int32_t i = holds != NULL ? holds->count : 0; i-- > 0;) {
        if (holds->items[i].holder == holder) {
            return &holds->items[i];
        }
    }
    return NULL;
}

static void raise_hold(Holders *holders, uint64_t key, Hold raised)
{
    MapValue *slot = map_put(holders->arena, &holders->spans, key);
    SpanHolds *holds = slot->pointer;
    Hold *hold = hold_of(holds, raised.holder);
    if (hold != NULL) {
        hold->end_block = MAX(hold->end_block, raised.end_block);
        return;
    }
    const int32_t count = holds != NULL ? holds->count : 0;
    if (holds == NULL || count == holds->capacity) {
        const int32_t capacity = 2 * count + 2;
        holds = slot->pointer =
            arena_resize(holders->arena, holds, 1, sizeof *holds + (size_t)capacity * sizeof(Hold));
        holds->capacity = capacity;
    }
    holds->items[count] = raised;
    holds->count = count + 1;
}

void holders_gain(Holders *holders, int32_t holder, const Path *path, int32_t start, int32_t end)
{
    end = MIN(end, path_shared_blocks(path));
    for (const Span *span = &path->spans[path_span_of(path, start)]; start < end; span++) {
        start = MIN(span->end_block, end);
        raise_hold(holders, span->key, (Hold){holder, start});
    }
}

/* A `kept_blocks` of 0 removes the hold. */
static void lower_hold(Holders *holders, uint64_t key, int32_t holder, int32_t kept_blocks)
{
    const MapValue *slot = map_find(&holders->spans, key);
    SpanHolds *holds = slot != NULL ? slot->pointer : NULL;
    Hold *hold = hold_of(holds, holder);
    if (hold == NULL) {
        return;
    }
    if (kept_blocks > 0) {
        hold->end_block = MIN(hold->end_block, kept_blocks);
        return;
    }
    *hold = holds->items[--holds->count];
    if (holds->count == 0) {
        arena_free(holds);
        map_remove(&holders->spans, key);
    }
}

void holders_lose(Holders *holders, int32_t holder, const Path *path, int32_t start, int32_t end)
{
    end = MIN(end, path_shared_blocks(path));
    for (const Span *span = &path->spans[path_span_of(path, start)]; start < end; span++) {
        const int32_t span_start = span > path->spans ? span[-1].end_block : 0;
        lower_hold(holders, span->key, holder, start > span_start ? start : 0);
        start = span->end_block;
    }
}

static const SpanHolds *holds_of(const Holders *holders, const Span *span)
{
    const MapValue *slot = map_find(&holders->spans, span->key);
    return slot != NULL ? slot->pointer : NULL;
}

void holders_match(const Holders *holders, const Path *path, int32_t limit, int32_t *blocks)
{
    limit = MIN(limit, path_shared_blocks(path));
    const Span *span = path->spans;
    for (const SpanHolds *holds = limit > 0 ? holds_of(holders, span) : NULL; holds; span++) {
        const SpanHolds *next = span->end_block < limit ? holds_of(holders, span + 1) : NULL;
        /* Whoever holds the next span holds this one, so equal counts mean the same holders. */
        if (next == NULL || next->count < holds->count) {
            const int32_t end = MIN(span->end_block, limit);
            for (const Hold *hold = holds->items; hold < holds->items + holds->count; hold++) {
                blocks[hold->holder] = MAX(blocks[hold->holder], MIN(hold->end_block, end));
            }
        }
        holds = next;
    }
}
