#include "tests/reference/reference_pool.h"

#include <string.h>

#include "tests/reference/reference_list.h"

PlainPool reference_pool(Arena *arena, const KvsimConfig *config, Corners *corners)
{
    const KvsimEngine *engine = &config->engine;
    PlainPool pool = {
        .arena = arena,
        .corners = corners,
        .fifo = strcmp(config->policy, "fifo") == 0,
        .empty_blocks_first = engine->reuse_empty_blocks_first && engine->enable_prefix_caching,
        .blocks = ARENA_ARRAY(arena, PlainBlock, engine->kv_blocks),
        .block_count = (int32_t)engine->kv_blocks,
    };
    for (int32_t i = 0; i < pool.block_count; i++) {
        VECTOR_PUSH(arena, &pool.free_queue, &pool.blocks[i]);
    }
    return pool;
}

PlainBlock *reference_pool_find(const PlainPool *pool, uint64_t name)
{
    PlainBlock *earliest = NULL;
    for (int32_t i = 0; i < pool->block_count; i++) {
        PlainBlock *block = &pool->blocks[i];
        if (block->name == name && (earliest == NULL || block->stored_at < earliest->stored_at)) {
            earliest = block;
        }
    }
    return earliest;
}

void reference_pool_hold(PlainPool *pool, PlainBlock *block)
{
    if (block->holders++ == 0) {
        PLAIN_REMOVE(&pool->free_queue, block);
    }
}

static bool has_child(const PlainPool *pool, const PlainBlock *block)
{
    for (int32_t i = 0; i < pool->block_count; i++) {
        if (pool->blocks[i].name != 0 && pool->blocks[i].parent_name == block->name) {
            return true;
        }
    }
    return false;
}

static bool has_copy(const PlainPool *pool, const PlainBlock *block)
{
    for (int32_t i = 0; i < pool->block_count; i++) {
        if (&pool->blocks[i] != block && pool->blocks[i].name == block->name) {
            return true;
        }
    }
    return false;
}

static bool stored_before(const PlainBlock *block, const PlainBlock *other)
{
    return block->stored_at != other->stored_at ? block->stored_at < other->stored_at
                                                : block->depth > other->depth;
}

/* An empty block, or else the idle leaf that was stored first. */
static PlainBlock *fifo_choice(const PlainPool *pool)
{
    PlainBlock *choice = NULL;
    for (size_t i = 0; i < pool->free_queue.count; i++) {
        if (pool->free_queue.items[i]->name == 0) {
            return pool->free_queue.items[i];
        }
    }
    for (size_t i = 0; i < pool->free_queue.count; i++) {
        PlainBlock *block = pool->free_queue.items[i];
        if ((choice == NULL || stored_before(block, choice)) &&
            (!has_child(pool, block) || has_copy(pool, block))) {
            choice = block;
        }
    }
    return choice;
}

PlainBlock *reference_pool_take(PlainPool *pool)
{
    assert_true(pool->free_queue.count > 0);
    PlainBlock *block = pool->fifo ? fifo_choice(pool) : pool->free_queue.items[0];
    assert_non_null(block);
    pool->evictions += block->name != 0;
    *block = (PlainBlock){0};
    reference_pool_hold(pool, block);
    return block;
}

void reference_pool_store(PlainPool *pool, PlainBlock **blocks, const uint64_t *names, int32_t from,
                          int32_t to)
{
    pool->registrations++;
    for (int32_t i = from; i < to; i++) {
        PlainBlock *block = blocks[i];
        if (block == NULL) {
            continue;
        }
        block->name = names[i];
        block->parent_name = i > 0 ? names[i - 1] : 0;
        block->depth = i;
        block->stored_at = pool->registrations;
        pool->corners->times[CORNER_DUPLICATE] += has_copy(pool, block);
    }
}

void reference_pool_let_go(PlainPool *pool, PlainBlock *block)
{
    if (--block->holders == 0) {
        const bool first = block->name == 0 && pool->empty_blocks_first;
        const size_t place = first ? 0 : pool->free_queue.count;
        PLAIN_INSERT(pool->arena, &pool->free_queue, place, block);
    }
}

void reference_pool_release(PlainPool *pool, PlainBlocks *blocks)
{
    while (blocks->count > 0) {
        reference_pool_let_go(pool, blocks->items[--blocks->count]);
    }
}
