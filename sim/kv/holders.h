/* Who holds a prefix: one index over the caches of many pools, so that a router need not walk each.
 *
 * It is keyed by span (see path.h). What a pool caches always starts at the root, so one number
 * tells what it holds of a span: the block where that ends. Private spans are left out. A pool that
 * owes evictions still counts as holding those blocks. A zeroed index with an arena is empty. */
#ifndef SIM_KV_HOLDERS_H
#define SIM_KV_HOLDERS_H

#include "sim/base/map.h"
#include "sim/kv/path.h"

/* With no more pools than this, walking each is quicker than keeping the index. */
#define HOLDERS_WORTH_ABOVE 16

typedef struct {
    Arena *arena;
    Map spans;
} Holders;

/* A pool has gained, or lost, the path's blocks from `start` to `end`. It has none after them. */
void holders_gain(Holders *holders, int32_t holder, const Path *path, int32_t start, int32_t end);
void holders_lose(Holders *holders, int32_t holder, const Path *path, int32_t start, int32_t end);

/* Raises each holder's entry in `blocks` to what it holds of the path's first `limit` blocks. */
void holders_match(const Holders *holders, const Path *path, int32_t limit, int32_t *blocks);
void holders_prefetch(const Holders *holders, const Path *path);

#endif
