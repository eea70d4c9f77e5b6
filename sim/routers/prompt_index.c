#include "sim/routers/prompt_index.h"

#include "sim/kv/pool.h"

extern const KvsimPart eviction_lru;

struct KvsimPromptIndex {
    Arena *arena;
    const KvsimRouterHost *host;
    int64_t capacity_blocks;
    VECTOR(Pool *) pools; /* by member; NULL until it is sent something */
    VECTOR(int32_t) matches;
};

KvsimPromptIndex *prompt_index_create(Arena *arena, const KvsimRouterHost *host,
                                      int64_t capacity_blocks)
{
    KvsimPromptIndex *index = ARENA_NEW(arena, KvsimPromptIndex);
    *index = (KvsimPromptIndex){.arena = arena, .host = host, .capacity_blocks = capacity_blocks};
    return index;
}

static Pool *pool_of_member(const KvsimPromptIndex *index, int32_t member)
{
    return (size_t)member < index->pools.count ? index->pools.items[member] : NULL;
}

void prompt_index_add(KvsimPromptIndex *index, KvsimPrefix prefix, int32_t member)
{
    static const int64_t timeless_ns = 0;
    const int32_t blocks = prefix_shareable_blocks(prefix);
    if (blocks <= 0 || member < 0 || member >= index->host->member_count) {
        return;
    }
    while (index->pools.count <= (size_t)member) {
        VECTOR_PUSH(index->arena, &index->pools, NULL);
    }
    Pool **pool = &index->pools.items[member];
    if (*pool == NULL) {
        *pool = ARENA_NEW(index->arena, Pool);
        pool_init(*pool, index->arena, index->capacity_blocks, eviction_lru.eviction, &timeless_ns);
    }
    pool_visit(*pool, (Path *)prefix.path, blocks, 0, NULL);
}

int32_t prompt_index_match(KvsimPromptIndex *index, KvsimPrefix prefix, int32_t member)
{
    Pool *pool = pool_of_member(index, member);
    const int32_t blocks = prefix_shareable_blocks(prefix);
    return pool != NULL ? pool_match(pool, (Path *)prefix.path, blocks, KVSIM_NEVER).blocks : 0;
}

const int32_t *prompt_index_match_all(KvsimPromptIndex *index, KvsimPrefix prefix)
{
    VECTOR_RESERVE(index->arena, &index->matches, (size_t)index->host->member_count);
    for (int32_t member = 0; member < index->host->member_count; member++) {
        index->matches.items[member] = prompt_index_match(index, prefix, member);
    }
    return index->matches.items;
}

void prompt_index_forget(KvsimPromptIndex *index, int32_t member)
{
    Pool *pool = pool_of_member(index, member);
    if (pool != NULL) {
        pool_clear(pool);
    }
}
