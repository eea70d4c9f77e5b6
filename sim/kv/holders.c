#include "sim/kv/holders.h"

#include "sim/base/numbers.h"

typedef struct {
    int32_t holder, end_block;
} HeldPrefix;

typedef struct {
    int32_t count, capacity;
    HeldPrefix items[];
} SpanHolds;

/* Most spans have one holder. Their hold is the map's value itself, as a negative number, which
 * spares an allocation and a cache miss. Other spans have a pointer there. */
static bool is_sole(MapValue value)
{
    return value.number < 0;
}

static MapValue sole_value(HeldPrefix hold)
{
    return (MapValue){.number = ~((int64_t)hold.holder << 32 | hold.end_block)};
}

static HeldPrefix sole_hold(MapValue value)
{
    return (HeldPrefix){(int32_t)(~value.number >> 32), (int32_t)(~value.number & INT32_MAX)};
}

static HeldPrefix *hold_of(SpanHolds *holds, int32_t holder)
{
    for (int32_t i = holds->count; i-- > 0;) {
        if (holds->items[i].holder == holder) {
            return &holds->items[i];
        }
    }
    return NULL;
}

/* `holds` may be NULL. */
static SpanHolds *with_hold(Arena *arena, SpanHolds *holds, HeldPrefix added)
{
    const int32_t count = holds != NULL ? holds->count : 0;
    if (holds == NULL || count == holds->capacity) {
        const int32_t capacity = 2 * count + 2;
        holds =
            arena_resize(arena, holds, 1, sizeof *holds + (size_t)capacity * sizeof(HeldPrefix));
        holds->capacity = capacity;
    }
    holds->items[count] = added;
    holds->count = count + 1;
    return holds;
}

static void raise_hold(Holders *holders, uint64_t key, HeldPrefix raised)
{
    MapValue *slot = map_put(holders->arena, &holders->spans, key);
    if (slot->number == 0) {
        *slot = sole_value(raised);
        return;
    }
    if (is_sole(*slot)) {
        const HeldPrefix sole = sole_hold(*slot);
        if (sole.holder == raised.holder) {
            *slot = sole_value(sole.end_block > raised.end_block ? sole : raised);
            return;
        }
        slot->pointer = with_hold(holders->arena, NULL, sole);
    }
    HeldPrefix *hold = hold_of(slot->pointer, raised.holder);
    if (hold != NULL) {
        hold->end_block = MAX(hold->end_block, raised.end_block);
    } else {
        slot->pointer = with_hold(holders->arena, slot->pointer, raised);
    }
}

void holders_gain(Holders *holders, int32_t holder, const Path *path, int32_t start, int32_t end)
{
    end = MIN(end, path_shared_blocks(path));
    for (const Span *span = &path->spans[path_span_of(path, start)]; start < end; span++) {
        start = MIN(span->end_block, end);
        raise_hold(holders, span->key, (HeldPrefix){holder, start});
    }
}

/* An `end_block` of 0 removes the hold. */
static void lower_hold(Holders *holders, uint64_t key, HeldPrefix lowered)
{
    MapValue *slot = map_find(&holders->spans, key);
    if (slot == NULL) {
        return;
    }
    if (is_sole(*slot)) {
        const HeldPrefix sole = sole_hold(*slot);
        if (sole.holder == lowered.holder && lowered.end_block == 0) {
            map_remove(&holders->spans, key);
        } else if (sole.holder == lowered.holder && lowered.end_block < sole.end_block) {
            *slot = sole_value(lowered);
        }
        return;
    }
    SpanHolds *holds = slot->pointer;
    HeldPrefix *hold = hold_of(holds, lowered.holder);
    if (hold != NULL && lowered.end_block > 0) {
        hold->end_block = MIN(hold->end_block, lowered.end_block);
    } else if (hold != NULL) {
        *hold = holds->items[--holds->count];
    }
    if (holds->count == 1) {
        *slot = sole_value(holds->items[0]);
        arena_free(holds);
    }
}

void holders_lose(Holders *holders, int32_t holder, const Path *path, int32_t start, int32_t end)
{
    end = MIN(end, path_shared_blocks(path));
    for (const Span *span = &path->spans[path_span_of(path, start)]; start < end; span++) {
        const int32_t span_start = span > path->spans ? span[-1].end_block : 0;
        lower_hold(holders, span->key, (HeldPrefix){holder, start > span_start ? start : 0});
        start = span->end_block;
    }
}

static int32_t hold_count(const MapValue *slot)
{
    return slot == NULL ? 0 : is_sole(*slot) ? 1 : ((const SpanHolds *)slot->pointer)->count;
}

static void raise_matches(MapValue value, int32_t count, int32_t limit, int32_t *restrict blocks)
{
    const HeldPrefix sole = sole_hold(value);
    const HeldPrefix *holds = is_sole(value) ? &sole : ((const SpanHolds *)value.pointer)->items;
    for (const HeldPrefix *hold = holds; hold < holds + count; hold++) {
        blocks[hold->holder] = MAX(blocks[hold->holder], MIN(hold->end_block, limit));
    }
}

void holders_match(const Holders *holders, const Path *path, int32_t limit, int32_t *blocks)
{
    limit = MIN(limit, path_shared_blocks(path));
    const Span *span = path->spans;
    const MapValue *slot = limit > 0 ? map_find(&holders->spans, span->key) : NULL;
    for (; slot != NULL; span++) {
        const MapValue *next =
            span->end_block < limit ? map_find(&holders->spans, span[1].key) : NULL;
        /* Whoever holds the next span holds this one, so equal counts mean the same holders. */
        if (hold_count(next) < hold_count(slot)) {
            raise_matches(*slot, hold_count(slot), MIN(span->end_block, limit), blocks);
        }
        slot = next;
    }
}

void holders_prefetch(const Holders *holders, const Path *path)
{
    for (int32_t i = 0; i < MIN(path->span_count - 1, PREFETCHED_SPANS); i++) {
        map_prefetch(&holders->spans, path->spans[i].key);
    }
}
