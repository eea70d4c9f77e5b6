/* SGLang's pool and radix cache in the reference simulator, and what a request holds of them. A
 * node that no request locks is evicted whole, in the order of release, leaves first. */
#ifndef TESTS_REFERENCE_REFERENCE_RADIX_H
#define TESTS_REFERENCE_REFERENCE_RADIX_H

#include "tests/reference/reference_sglang.h"

typedef struct RadixPage {
    uint64_t name; /* 0 unless it is in the tree */
    int32_t locks;
    struct RadixPage *parent;
    bool ends_node; /* a leaf is evicted whole, up to the node above */
} RadixPage;

typedef VECTOR(RadixPage *) RadixPages;

typedef struct {
    Arena *arena;
    SglangCorners *corners;
    int32_t page_tokens;
    bool caches;
    int32_t empty_pages;
    RadixPages tree, evictable; /* the second is part of the first, next to go first */
} RadixPool;

/* The pages of one request, in order. */
typedef struct {
    const KvsimRequest *row;
    RadixPages pages;
    int32_t inserted_pages;
} RadixPath;

/* Empty or evictable. */
int64_t radix_free_tokens(const RadixPool *pool);
/* How many pages the tree has of the first `tokens`, and how many of those nobody locks. */
int32_t radix_match(const RadixPool *pool, const RadixPath *path, int32_t tokens,
                    int32_t *unlocked);
/* Starts the path with the first pages of its match. */
void radix_lock(RadixPool *pool, RadixPath *path, int32_t pages);
/* Takes pages until the path holds `tokens`. The caller has seen that they are free. */
void radix_extend(RadixPool *pool, RadixPath *path, int32_t tokens);
/* Puts the whole pages of the first `tokens` in the tree, and frees those that it has already. */
void radix_insert(RadixPool *pool, RadixPath *path, int32_t tokens);
void radix_release(RadixPool *pool, RadixPath *path);
/* Evicts until that many tokens are empty, or nothing is left to evict. */
void radix_make_room(RadixPool *pool, int64_t tokens);

#endif
