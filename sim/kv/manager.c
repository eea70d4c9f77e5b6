#include "sim/kv/manager.h"

void kv_init(KvManager *kv, Arena *arena, const KvLayout *layout, int64_t blocks,
             const KvsimEviction *eviction, const int64_t *now_ns)
{
    *kv = (KvManager){.layout = *layout};
    pool_init(&kv->pool, arena, blocks, eviction, now_ns);
    if (layout->side_count > 0) {
        pool_add_sides(&kv->pool, arena, &kv->layout);
        side_tables_init(&kv->pool);
    }
}

KvHit kv_find_with_sides(KvManager *kv, Path *path, int32_t max_blocks, int32_t computed_tokens)
{
    const KvLayout *layout = &kv->layout;
    Pool *pool = &kv->pool;
    max_blocks = layout->caches ? max_blocks : 0;
    Match primary = pool_match(pool, path, layout->has_primary ? max_blocks : 0, KVSIM_NEVER);
    const int32_t present =
        (layout->has_primary ? primary.blocks : max_blocks) * layout->block_size;
    const int32_t tokens = side_hit_tokens(pool->sides, path, present, KVSIM_NEVER);
    if (tokens < present && layout->has_primary) {
        primary = pool_match(pool, path, tokens / layout->block_size, KVSIM_NEVER);
    }
    const SideHit sides = side_measure_hit(pool, path, tokens, MAX(tokens, computed_tokens));
    return (KvHit){
        .tokens = tokens,
        .idle_blocks = primary.idle_blocks + sides.idle_blocks,
        .unusable_tokens = layout->has_primary ? present - tokens : 0,
        .too_fresh = sides.newest_state_order > kv->step_order && sides.ready_ns == 0,
        .ready_ns = MAX(primary.ready_ns, sides.ready_ns),
    };
}

int64_t kv_side_start_blocks(const KvLayout *layout, int32_t hit_tokens, int32_t computed_tokens,
                             int32_t end_tokens, bool whole_prompt)
{
    int64_t blocks = layout->fixed_blocks;
    if (layout->has_primary) {
        blocks += blocks_covering(end_tokens - hit_tokens, layout->block_size);
    }
    int32_t each = 0;
    for (const SideGroup *side = layout->sides; side < layout->sides + layout->side_count; side++) {
        if (!side->repeats) {
            const int32_t passed = side_passed_blocks(side, computed_tokens);
            const int32_t end = MAX(passed, hit_tokens / side->block_size);
            each = side_lacking_blocks(side, end, end_tokens);
            each = whole_prompt ? MIN(each, MAX(side->admission_blocks - end, 0)) : each;
        }
        blocks += each;
    }
    return blocks;
}

inline void kv_attach(KvManager *kv, BlockTable *table, KvHit hit, int32_t computed_tokens)
{
    const KvLayout *layout = &kv->layout;
    KvsimJob *job = table->job;
    if (hit.tokens == 0 && layout->side_count == 0) {
        return;
    }
    const int32_t primary = layout->has_primary ? hit.tokens / layout->block_size : 0;
    if (hit.tokens > 0) { /* idle blocks come out of the free ones: a reservation covers them */
        kv_reserve(kv, table, job->reserved_blocks - hit.idle_blocks);
        pool_pin(&kv->pool, &table->holding, table->path, primary, job);
        job->held_blocks += primary;
        table->published_blocks = hit.tokens / layout->block_size;
    }
    if (layout->side_count == 0) {
        return;
    }
    table->sides = side_table_create(&kv->pool, table->path, hit.tokens, computed_tokens);
    table->sides->primary_blocks = primary;
    table->sides->fork_tokens = hit.tokens + hit.unusable_tokens;
    table->sides->prompt_tokens = job->prompt_tokens;
    side_table_count(&kv->pool, table->sides, &job->held_blocks, &job->held_blocks);
    if (kv->pool.sides->follows_primary) {
        side_supersede(kv->pool.sides, table->path,
                       (hit.tokens + hit.unusable_tokens) / layout->block_size);
    }
    kv_take(kv, table, layout->fixed_blocks);
}

static int32_t primary_lacking_blocks(const KvLayout *layout, const SideTable *sides,
                                      int32_t tokens)
{
    const bool has_room = (int64_t)sides->primary_blocks * layout->block_size >= tokens;
    return has_room || !layout->has_primary
               ? 0
               : blocks_covering(tokens, layout->block_size) - sides->primary_blocks;
}

int64_t kv_side_lacking_blocks(const KvLayout *layout, const BlockTable *table, int32_t tokens)
{
    int64_t blocks = primary_lacking_blocks(layout, table->sides, tokens);
    for (int32_t group = 0; group < layout->side_count; group++) {
        blocks += side_lacking_blocks(&layout->sides[group], table->sides->rows[group].end, tokens);
    }
    return blocks;
}

inline int64_t kv_blocks_to_prefill(const KvManager *kv, const BlockTable *table, int32_t tokens)
{
    if (table->sides == NULL) {
        return kv_lacking_blocks(kv, table, tokens);
    }
    int64_t blocks = primary_lacking_blocks(&kv->layout, table->sides, tokens);
    for (int32_t group = 0; group < kv->layout.side_count; group++) {
        const SideGroup *side = &kv->layout.sides[group];
        const int32_t end = table->sides->rows[group].end;
        const int32_t lacking = side_lacking_blocks(side, end, tokens);
        blocks += MIN(lacking, MAX(side->admission_blocks - end, 0));
    }
    return blocks;
}

void kv_grow_with_sides(KvManager *kv, BlockTable *table, int32_t tokens)
{
    Pool *pool = &kv->pool;
    const int32_t primary = primary_lacking_blocks(&kv->layout, table->sides, tokens);
    table->sides->primary_blocks += primary;
    kv_take(kv, table, primary + side_table_grow(pool, table->sides, tokens));
    if (pool->sides->follows_primary) {
        pool_find_owed(pool); /* side blocks go with these, so evicting later would differ */
    }
}

bool kv_reserve(KvManager *kv, BlockTable *table, int64_t blocks)
{
    Pool *pool = &kv->pool;
    const int64_t wanted = MAX(blocks, 0) - table->job->reserved_blocks;
    const int64_t change = MIN(wanted, pool->free_blocks);
    if (change > 0) {
        pool_take(pool, change);
    } else if (change < 0) {
        pool_return(pool, -change);
    }
    table->job->reserved_blocks += change;
    kv->reserved_blocks += change;
    return change != 0;
}

static void publish_primary(KvManager *kv, BlockTable *table, int32_t blocks, int64_t ready_ns)
{
    Pool *pool = &kv->pool;
    if (kv->stores_lazily && table->holding.blocks == 0 && path_shared_blocks(table->path) == 0) {
        pool_settle(pool);
        table->unstored_blocks = blocks;
        return;
    }
    if (kv->merges_duplicates) {
        pool_adopt(pool, &table->holding, table->path, blocks);
    }
    if (blocks > table->holding.blocks) {
        pool_store(pool, &table->holding, table->path, blocks, ready_ns, table->job);
    }
}

inline void kv_publish(KvManager *kv, BlockTable *table, int32_t tokens, int64_t ready_ns)
{
    const KvLayout *layout = &kv->layout;
    if (tokens >= ((int64_t)table->published_blocks + 1) * layout->block_size) {
        table->published_blocks = tokens / layout->block_size;
        if (layout->caches && layout->has_primary) {
            publish_primary(kv, table, table->published_blocks, ready_ns);
        }
    }
    if (table->sides != NULL && layout->caches) {
        side_table_store(&kv->pool, table->sides, table->path, tokens, ready_ns);
    }
}

static void release_primary(Pool *pool, BlockTable *table, int64_t blocks, bool may_return)
{
    const int32_t unstored = table->unstored_blocks;
    if (unstored > 0 && !may_return) {
        pool_release_unreachable(pool, unstored, blocks - unstored);
    } else if (blocks > 0) {
        if (unstored > 0) {
            pool_store(pool, &table->holding, table->path, unstored, 0, table->job);
        }
        pool_release(pool, &table->holding, blocks - table->holding.blocks, table->job);
    }
}

/* Group by group, in the model's order. */
static void release_with_sides(KvManager *kv, BlockTable *table, bool may_return)
{
    const KvLayout *layout = &kv->layout;
    Pool *pool = &kv->pool;
    pool_settle(pool);
    for (int32_t group = 0; group < layout->sides_before_primary; group++) {
        side_table_release(pool, table->sides, group);
    }
    release_primary(pool, table, (int64_t)table->sides->primary_blocks + layout->fixed_blocks,
                    may_return);
    for (int32_t group = layout->sides_before_primary; group < layout->side_count; group++) {
        side_table_release(pool, table->sides, group);
    }
    side_table_destroy(pool, table->sides);
    table->sides = NULL;
}

void kv_release(KvManager *kv, BlockTable *table, bool may_return)
{
    if (table->job->reserved_blocks > 0) {
        kv_reserve(kv, table, 0);
    }
    if (table->sides != NULL) {
        release_with_sides(kv, table, may_return);
    } else {
        release_primary(&kv->pool, table, table->job->held_blocks, may_return);
    }
    table->unstored_blocks = table->published_blocks = 0;
    table->job->held_blocks = 0;
}

void kv_count(const KvManager *kv, const BlockTable *table, int64_t *pins, int64_t *unhashed)
{
    *pins += table->holding.blocks;
    *unhashed -= table->holding.blocks;
    if (table->sides == NULL) {
        *unhashed += table->job->held_blocks;
    } else {
        *unhashed += table->sides->primary_blocks + kv->layout.fixed_blocks;
        side_table_count(&kv->pool, table->sides, pins, unhashed);
    }
}
