/* The reference simulator's block pool: vLLM's free queue and prefix cache, block by block. */
#ifndef TESTS_REFERENCE_REFERENCE_POOL_H
#define TESTS_REFERENCE_REFERENCE_POOL_H

#include "tests/reference/reference.h"

typedef struct {
    int32_t holders;
    uint64_t name; /* 0 if it has no hash */
    uint64_t parent_name;
    int32_t depth;
    bool decoded;      /* it was filled by decoding */
    int64_t stored_at; /* blocks that were registered together share it */
} PlainBlock;

typedef VECTOR(PlainBlock *) PlainBlocks;

typedef struct {
    Arena *arena;
    Corners *corners;
    bool fifo, empty_blocks_first;
    PlainBlock *blocks;
    int32_t block_count;
    PlainBlocks free_queue; /* head first: every block that no one holds, cached or not */
    int64_t registrations, evictions;
} PlainPool;

PlainPool reference_pool(Arena *arena, const KvsimConfig *config, Corners *corners);

/* The earliest stored block with this name, or NULL. */
PlainBlock *reference_pool_find(const PlainPool *pool, uint64_t name);
void reference_pool_hold(PlainPool *pool, PlainBlock *block);
/* An empty block, held once. The free queue must not be empty. */
PlainBlock *reference_pool_take(PlainPool *pool);
/* Gives blocks[from] to blocks[to - 1] the names at the same places, in one registration. */
void reference_pool_store(PlainPool *pool, PlainBlock **blocks, const uint64_t *names, int32_t from,
                          int32_t to);
void reference_pool_let_go(PlainPool *pool, PlainBlock *block);
/* Lets go of the blocks from last to first, and empties the list. */
void reference_pool_release(PlainPool *pool, PlainBlocks *blocks);

#endif
