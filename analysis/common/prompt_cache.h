/* Hit rate against capacity, for some prompts on one cache with no engine. Under LRU with full
 * attention alone, one pass gives every capacity. Anything else takes a replay for each. */
#ifndef ANALYSIS_COMMON_PROMPT_CACHE_H
#define ANALYSIS_COMMON_PROMPT_CACHE_H

#include "analysis/common/working_set.h"
#include "sim/cache/replay.h"
#include "traces/transforms/stream.h"

typedef struct {
    /* Set these, then open it. */
    SourceMaker *make_source; /* in order of arrival, followers included */
    const void *recipe;
    const KvsimConfig *config; /* gives the KV layout, the chunk and the seed */

    CacheSetup setup;        /* under LRU */
    LruCurve lru;            /* of the full-attention blocks, as if there were no others */
    CachePoint ceiling;      /* of a cache that never evicts */
    int64_t unusable_tokens; /* in that cache */
} PromptCache;

/* Prefixes are cached whether the configuration says so or not. */
bool prompt_cache_open(Arena *arena, PromptCache *cache, KvsimError *error);

/* In these two, a NULL policy is LRU. Threads may share the cache, each with its own arena. */
bool prompt_cache_hit_rate(Arena *arena, const PromptCache *cache, const PolicySpec *policy,
                           CachePoint *point, KvsimError *error);

typedef struct {
    const PolicySpec *policy;
    double hit_rate;
    const CachePoint *known; /* that policy's replays so far, which shorten the search */
    size_t known_count;
} HitRateTarget;

/* -1 if the target is above the ceiling. */
bool prompt_cache_working_set(Arena *arena, const PromptCache *cache, const HitRateTarget *target,
                              int64_t *blocks, KvsimError *error);

#endif
