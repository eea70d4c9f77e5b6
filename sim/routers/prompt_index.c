#include "sim/routers/prompt_index.h"

#include <string.h>

#include "sim/kv/pool.h"

extern const KvsimPart eviction_lru;

struct KvsimPromptIndex {
    Arena *arena;
    const KvsimRouterHost *host;
    int64_t capacity_blocks;
    VECTOR(Pool *) pools; /* by member; NULL until it is sent something */
    Holders holders;      /* of the pools, once there are many */
    bool has_holders;
    VECTOR(int32_t) matches;
};

KvsimPromptIndex *prompt_index_create(Arena *arena, const KvsimRouterHost *host,
                                      int64_t capacity_blocks)
{
    KvsimPromptIndex *index = ARENA_NEW(arena, KvsimPromptIndex);
    *index = (KvsimPromptIndex){.arena = arena,
                                .host = host,
                                .capacity_blocks = capacity_blocks,
                                .holders = {.arena = arena}};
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
        copies_report_to(&(*pool)->copies, index->has_holders ? &index->holders : NULL, member);
    }
    pool_visit(*pool, (Path *)prefix.path, blocks, 0, NULL);
}

int32_t prompt_index_match(KvsimPromptIndex *index, KvsimPrefix prefix, int32_t member)
{
    Pool *pool = pool_of_member(index, member);
    const int32_t blocks = prefix_shareable_blocks(prefix);
    return pool != NULL ? pool_match(pool, (Path *)prefix.path, blocks, KVSIM_NEVER).blocks : 0;
}

static void start_holders(KvsimPromptIndex *index)
{
    index->has_holders = true;
    for (size_t member = 0; member < index->pools.count; member++) {
        if (index->pools.items[member] != NULL) {
            copies_report_to(&index->pools.items[member]->copies, &index->holders, (int32_t)member);
        }
    }
}

const int32_t *prompt_index_match_all(KvsimPromptIndex *index, KvsimPrefix prefix)
{
    const int32_t members = index->host->member_count;
    int32_t *matches = VECTOR_RESERVE(index->arena, &index->matches, (size_t)members);
    if (members <= HOLDERS_WORTH_ABOVE) {
        for (int32_t member = 0; member < members; member++) {
            matches[member] = prompt_index_match(index, prefix, member);
        }
        return matches;
    }
    if (!index->has_holders) {
        start_holders(index);
    }
    memset(matches, 0, (size_t)members * sizeof *matches);
    holders_match(&index->holders, prefix.path, prefix.blocks, matches);
    return matches;
}

void prompt_index_forget(KvsimPromptIndex *index, int32_t member)
{
    Pool *pool = pool_of_member(index, member);
    if (pool != NULL) {
        pool_clear(pool);
    }
}

void prompt_index_prefetch_all(const KvsimPromptIndex *index, const Path *path)
{
    holders_prefetch(&index->holders, path);
}

void prompt_index_prefetch(const KvsimPromptIndex *index, const Path *path, int32_t member)
{
    const Pool *pool = pool_of_member(index, member);
    if (pool != NULL) {
        tree_prefetch(&pool->copies.tree, path);
    }
}
