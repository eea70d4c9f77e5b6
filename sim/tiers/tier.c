#include "sim/tiers/tier.h"

#include "sim/base/numbers.h"
#include "sim/base/random.h"

/* The source of a write cannot be kept for ever, so a link this far behind takes no more. */
#define LONGEST_WRITE_BACKLOG_NS NS_PER_S

static int32_t replication(const KvsimTier *config)
{
    return MAX(config->replication, 1);
}

int64_t tier_capacity_blocks(const KvsimTier *config, int64_t block_bytes)
{
    return MIN(config->capacity_bytes / replication(config) / block_bytes, KVSIM_MAX_BLOCKS);
}

Tier *tier_create(Arena *arena, const TierLevel *level, const int64_t *now_ns, uint64_t seed,
                  uint64_t index)
{
    Tier *tier = ARENA_NEW(arena, Tier);
    tier->level = level;
    /* With no full attention to follow, it holds each block's KV for all the groups as one. */
    KvLayout layout = *level->layout;
    layout.side_count = layout.has_primary ? layout.side_count : 0;
    kv_init(&tier->kv, arena, &layout, level->blocks, policy_eviction(&level->policy), now_ns);
    const PolicySetup setup = {
        .spec = &level->policy,
        .pool = &tier->kv.pool,
        .block_size = layout.block_size,
        .now_ns = now_ns,
        .seed = hash_mix(seed + 1),
        .index = index,
        .notes_offset = level->notes_offset,
        .future = level->future,
    };
    policy_init(&tier->policy, arena, &setup);
    link_init(&tier->link, arena, level->config, level->block_bytes,
              random_stream(arena, seed, "tier latency", index));
    tier->has_failed = level->config->rebuild_ns == 0 || level->config->fail_ns < *now_ns;
    return tier;
}

static int64_t now_at(const Tier *tier)
{
    return *tier->policy.setup.now_ns;
}

/* A tier has no events of its own: its failure and its timers happen when it is next used. */
static Pool *up_to_date_pool(Tier *tier)
{
    const KvsimTier *config = tier->level->config;
    if (!tier->has_failed && now_at(tier) >= config->fail_ns) {
        tier->has_failed = true;
        if (replication(config) == 1) {
            pool_clear(&tier->kv.pool);
        }
    }
    policy_fire_timers(&tier->policy);
    return &tier->kv.pool;
}

int32_t tier_cached_blocks(Tier *tier, Path *path, int32_t limit)
{
    return pool_usable_blocks(up_to_date_pool(tier), path, limit, now_at(tier));
}

double tier_read_estimate_ns(const Tier *tier, int64_t blocks)
{
    return (double)(link_end_ns(&tier->link, now_at(tier), blocks) - now_at(tier) +
                    tier->level->config->latency_ns);
}

int64_t tier_read(Tier *tier, int64_t blocks)
{
    const int64_t done_ns = link_transfer(&tier->link, now_at(tier), blocks, false);
    tier->tally.wait_ns += (double)(done_ns - now_at(tier));
    return done_ns;
}

void tier_pin(Tier *tier, Holding *holding, Path *path, int32_t limit, const KvsimJob *job)
{
    Pool *pool = up_to_date_pool(tier);
    const int32_t found = pool_match(pool, path, limit, KVSIM_NEVER).blocks;
    if (found <= holding->blocks) {
        return;
    }
    Holding shorter = *holding;
    *holding = (Holding){0};
    pool_pin(pool, holding, path, found, job);
    if (shorter.blocks > 0) {
        pool_release(pool, &shorter, 0, job);
    }
}

int64_t tier_used_blocks(const Tier *tier)
{
    const Pool *pool = &tier->kv.pool;
    return pool->total_blocks - pool->free_blocks + MIN(pool->idle_blocks, pool->free_blocks);
}

static int64_t take_and_write(Tier *tier, int64_t blocks)
{
    pool_take(&tier->kv.pool, blocks);
    pool_settle(&tier->kv.pool);
    tier->tally.peak_blocks = MAX(tier->tally.peak_blocks, tier_used_blocks(tier));
    return link_transfer(&tier->link, now_at(tier), blocks * replication(tier->level->config),
                         true);
}

static bool is_too_far_behind(const Tier *tier)
{
    return tier->link.free_at_ns - now_at(tier) > LONGEST_WRITE_BACKLOG_NS;
}

int64_t tier_write(Tier *tier, Holding *holding, Path *path, int32_t end_block, bool last_try,
                   const KvsimJob *job)
{
    Pool *pool = up_to_date_pool(tier);
    const int32_t blocks = (int32_t)MIN(end_block - holding->blocks, pool->free_blocks);
    if (blocks <= 0) {
        return 0;
    }
    if (is_too_far_behind(tier)) {
        tier->tally.dropped_blocks += last_try ? blocks : 0;
        return 0;
    }
    const int64_t done_ns = take_and_write(tier, blocks);
    pool_store(pool, holding, path, holding->blocks + blocks, done_ns, job);
    return done_ns;
}

int64_t tier_write_sides(Tier *tier, const Pool *source, Path *path, int32_t end_block)
{
    Pool *pool = &tier->kv.pool;
    if (pool->sides == NULL || is_too_far_behind(tier)) {
        return 0;
    }
    const int32_t tokens = end_block * tier->kv.layout.block_size;
    const int64_t missing = side_blocks_to_copy(pool, source, path, tokens);
    const int64_t blocks = MIN(missing, pool->free_blocks);
    if (blocks == 0) {
        return 0;
    }
    const int64_t done_ns = take_and_write(tier, blocks);
    side_copy(pool, source, path, tokens, blocks, done_ns);
    return done_ns;
}

int64_t tier_write_back(Tier *tier, const Pool *source, Path *path, int32_t end_block)
{
    Pool *pool = up_to_date_pool(tier);
    const int32_t found = pool_match(pool, path, end_block, KVSIM_NEVER).blocks;
    if (found == end_block) {
        return tier_write_sides(tier, source, path, end_block);
    }
    Holding holding = {0};
    pool_pin(pool, &holding, path, found, NULL);
    const int64_t done_ns = tier_write(tier, &holding, path, end_block, true, NULL);
    const int64_t sides_done_ns = tier_write_sides(tier, source, path, holding.blocks);
    pool_release(pool, &holding, 0, NULL);
    return MAX(done_ns, sides_done_ns);
}

int64_t tier_swap_out(Tier *tier, int64_t blocks)
{
    return up_to_date_pool(tier)->free_blocks >= blocks ? take_and_write(tier, blocks) : 0;
}

void tier_restart_tally(Tier *tier)
{
    tier->tally = (TierTally){
        .peak_blocks = tier_used_blocks(tier),
        .evictions_before = tier->kv.pool.evictions,
        .traffic_before = link_traffic(&tier->link, now_at(tier)),
    };
}
