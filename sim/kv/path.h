/* A request's identity, in blocks.
 *
 *     block   0  1  2  3  4  5  6  7 ...
 *     span    [ key a ][ b ][ private ...
 *
 * A span is the blocks whose last token lies in one segment. Keys are chained, so a block's name is
 * its span's key and its index, and equal names mean equal prefixes. The last span is private to
 * the request and has no end. Paths are immutable and counted: the prefix tree shares them. */
#ifndef SIM_KV_PATH_H
#define SIM_KV_PATH_H

#include "sim/base/hash.h"
#include "sim/base/slab.h"

typedef struct {
    uint64_t key;
    int32_t end_block;
} Span;

typedef struct {
    Slab *slab; /* NULL for a path too long to recycle */
    int32_t references;
    int32_t span_count;
    Span spans[];
} Path;

enum {
    PATH_SIZE_CLASSES = 9,
    /* In a large fleet most lookups miss the processor's cache, so the first few start early. */
    PREFETCHED_SPANS = 3
};

typedef struct {
    Arena *arena;
    int32_t block_size;
    Slab slabs[PATH_SIZE_CLASSES]; /* of 1, 2, 4, ... spans */
} PathMaker;

void path_maker_init(PathMaker *maker, Arena *arena, int32_t block_size);

/* `serial` is unique to the request, and names its private blocks. */
NEVER_NULL Path *path_create(PathMaker *maker, const KvsimRequest *request, int64_t serial);

NEVER_NULL Path *path_of_spans(PathMaker *maker, const Span *spans, int32_t count);

static inline Path *path_share(Path *path)
{
    path->references++;
    return path;
}

static inline void path_drop(Path *path)
{
    if (--path->references > 0) {
        return;
    }
    if (path->slab != NULL) {
        slab_give(path->slab, path);
    } else {
        arena_free(path);
    }
}

/* The blocks that another request could have too. */
static inline int32_t path_shared_blocks(const Path *path)
{
    return path->span_count > 1 ? path->spans[path->span_count - 2].end_block : 0;
}

/* The index of the span that holds the block. */
int32_t path_span_of(const Path *path, int32_t block);

/* Tells one request's path from every other's. */
static inline uint64_t path_owner(const Path *path)
{
    return path->spans[path->span_count - 1].key;
}

static inline uint64_t span_block_name(const Span *span, int32_t block)
{
    return hash_mix(span->key + (uint64_t)block);
}

static inline uint64_t path_block_name(const Path *path, int32_t block)
{
    return span_block_name(&path->spans[path_span_of(path, block)], block);
}

#endif
