/* Remembers which prefixes a replica has had in its cache, so that a later miss on one can be
 * counted as prefill that eviction caused.
 *
 * It logs each span of a path once, in two generations: when the newer is full, the older is
 * forgotten. So memory is bounded, and a miss on a prefix that old is not counted. Paths that share
 * nothing cost nothing.
 *
 * A hash table of every span would miss the processor's cache at each one. So a span is found as
 * the entry after its parent's, and only branches and every few spans are in the index. */
#ifndef SIM_METRICS_REPREFILL_H
#define SIM_METRICS_REPREFILL_H

#include "sim/base/vector.h"
#include "sim/kv/path.h"

typedef struct {
    uint32_t tag; /* of the span's key */
    int32_t end_block;
} SeenSpan;

typedef struct {
    uint32_t tag;  /* 0 is an empty slot */
    int32_t place; /* in the log */
} SeenSlot;

typedef struct {
    VECTOR(SeenSpan) log;
    SeenSlot *slots;
    uint32_t slot_count, used;
} SeenSpans;

typedef struct {
    Arena *arena;
    size_t max_spans;
    SeenSpans newer, older;
} SeenPrefixes;

/* A fleet's replicas share one budget of memory equally. */
SeenPrefixes seen_prefixes_of(Arena *arena, int64_t replicas);

/* The path's blocks up to `end_block` are in the cache. Those before `first_block` were already. */
void seen_prefixes_add(SeenPrefixes *seen, const Path *path, int32_t first_block,
                       int32_t end_block);

/* How many of the path's blocks from `first_block` on, and before `limit`, were once cached. */
int32_t seen_prefixes_lost_blocks(const SeenPrefixes *seen, const Path *path, int32_t first_block,
                                  int32_t limit);

#endif
