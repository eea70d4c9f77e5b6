#include "analysis/common/prompt_cache.h"

#include <string.h>

typedef struct {
    Arena *arena;
    const PromptCache *cache;
    const PolicySpec *policy;
} PolicyReplays;

/* Whether some of its layers keep less than every token, or it has several groups of them. */
static bool config_is_hybrid(const KvsimConfig *config)
{
    return config->kv_group_count > 1 ||
           (config->kv_group_count == 1 && config->kv_groups->type != KVSIM_KV_FULL);
}

static bool replay(Arena *arena, const PromptCache *cache, const PolicySpec *policy, int64_t blocks,
                   CacheCounts *counts, KvsimError *error)
{
    CacheSetup setup = cache->setup;
    setup.policy = policy != NULL ? policy : setup.policy;
    setup.blocks = blocks;
    Arena *scratch = arena_child(arena);
    const KvsimSource source = cache->make_source(scratch, cache->recipe);
    const bool replayed = cache_replay(scratch, &setup, &source, counts, error);
    arena_destroy(scratch);
    return replayed;
}

static bool open_hybrid(Arena *arena, PromptCache *cache, KvsimError *error)
{
    KvsimConfig config = *cache->config;
    config.engine.enable_prefix_caching = true;
    KvLayout *layout = ARENA_NEW(arena, KvLayout);
    *layout = kv_layout_of(arena, &config, 1);
    Registry *registry = ARENA_NEW(arena, Registry);
    PolicySpec *lru = ARENA_NEW(arena, PolicySpec);
    cache->setup.policy = lru;
    cache->setup.layout = layout;
    cache->setup.chunk_tokens = config.engine.max_num_batched_tokens;
    CacheCounts counts;
    if (!registry_load(arena, NULL, 0, registry, error) ||
        !policy_spec_parse_eviction(arena, registry, "lru", lru, error) ||
        !replay(arena, cache, NULL, KVSIM_MAX_BLOCKS, &counts, error)) {
        return false;
    }
    cache->ceiling = (CachePoint){
        counts.final_blocks, share_of((double)counts.cached_tokens, (double)counts.prompt_tokens)};
    cache->unusable_tokens = counts.unusable_tokens;
    return true;
}

bool prompt_cache_open(Arena *arena, PromptCache *cache, KvsimError *error)
{
    cache->setup = (CacheSetup){.block_size = kv_layout_block_size(cache->config),
                                .seed = cache->config->seed};
    const KvsimSource source = cache->make_source(arena, cache->recipe);
    if (!lru_curve_measure(arena, &source, cache->setup.block_size, &cache->lru, error)) {
        return false;
    }
    cache->ceiling = (CachePoint){cache->lru.distinct_blocks, lru_curve_ceiling(&cache->lru)};
    return !config_is_hybrid(cache->config) || open_hybrid(arena, cache, error);
}

static bool is_on_lru_curve(const PromptCache *cache, const PolicySpec *policy)
{
    return cache->setup.layout == NULL &&
           (policy == NULL ||
            strcmp(policy->components[policy->decider[KVSIM_EVICTION]].component->name, "lru") ==
                0);
}

bool prompt_cache_hit_rate(Arena *arena, const PromptCache *cache, const PolicySpec *policy,
                           CachePoint *point, KvsimError *error)
{
    if (point->blocks >= cache->ceiling.blocks || is_on_lru_curve(cache, policy)) {
        point->hit_rate = point->blocks >= cache->ceiling.blocks
                              ? cache->ceiling.hit_rate
                              : lru_curve_hit_rate(&cache->lru, point->blocks);
        return true;
    }
    CacheCounts counts = {0};
    const bool replayed =
        point->blocks == 0 || replay(arena, cache, policy, point->blocks, &counts, error);
    point->hit_rate = share_of((double)counts.cached_tokens, (double)counts.prompt_tokens);
    return replayed;
}

static bool replay_point(void *context, CachePoint *point, KvsimError *error)
{
    const PolicyReplays *replays = context;
    return prompt_cache_hit_rate(replays->arena, replays->cache, replays->policy, point, error);
}

bool prompt_cache_working_set(Arena *arena, const PromptCache *cache, const HitRateTarget *target,
                              int64_t *blocks, KvsimError *error)
{
    if (target->hit_rate > cache->ceiling.hit_rate || target->hit_rate <= 0) {
        *blocks = target->hit_rate > 0 ? -1 : 0;
        return true;
    }
    if (is_on_lru_curve(cache, target->policy)) {
        *blocks = lru_curve_working_set(&cache->lru, target->hit_rate);
        return true;
    }
    PolicyReplays replays = {arena, cache, target->policy};
    const WorkingSetSearch search = {.lru = &cache->lru,
                                     .ceiling = cache->ceiling,
                                     .target_hit_rate = target->hit_rate,
                                     .known = target->known,
                                     .known_count = target->known_count,
                                     .context = &replays,
                                     .replay = replay_point};
    return working_set_find(&search, blocks, error);
}
