/* Replays prefix identity alone on one cache: each request in turn looks up its prompt's full
 * blocks and then stores them. Nothing takes time and no output is stored. The policy sees arrival
 * times, and a request's output length once it has stored that request. */
#ifndef SIM_CACHE_REPLAY_H
#define SIM_CACHE_REPLAY_H

#include "sim/kv/layout.h"
#include "sim/policies/spec.h"

typedef struct {
    const PolicySpec *policy; /* only its eviction is used */
    int64_t blocks;
    int32_t block_size;
    uint64_t seed;
    /* A hybrid model's, whose primary block size is `block_size`; NULL for full attention alone.
     * Its prompts are stored in chunks, since that decides which states are saved. */
    const KvLayout *layout;
    int32_t chunk_tokens;
} CacheSetup;

/* Warm-up requests fill the cache, and are not counted. */
typedef struct {
    int64_t requests, prompt_tokens, cached_tokens, evictions;
    int64_t unusable_tokens; /* cached for full attention, but not for some other KV group */
    int64_t final_blocks;    /* that the cache holds at the end */
} CacheCounts;

/* The source must be in order of arrival, followers included. */
bool cache_replay(Arena *arena, const CacheSetup *setup, const KvsimSource *source,
                  CacheCounts *counts, KvsimError *error);

#endif
