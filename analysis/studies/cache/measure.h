/* What the cache study was asked, and the hit rates and working sets that it finds. */
#ifndef ANALYSIS_STUDIES_CACHE_MEASURE_H
#define ANALYSIS_STUDIES_CACHE_MEASURE_H

#include "analysis/common/prompt_cache.h"
#include "analysis/common/tasks.h"

typedef struct {
    const PromptCache *cache;
    const PolicySpec *policies;
    size_t policy_count;
    VECTOR(int64_t) capacities; /* in blocks */
    double target_hit_rate;     /* the user's, or 0 */
    int64_t threads;
} CacheQuestion;

typedef struct {
    CachePoint *points;          /* for each policy, one at each capacity */
    int64_t *working_set_blocks; /* of each policy; -1 with no target, or one out of reach */
    double target_hit_rate;      /* the user's, or else the usual share of the ceiling */
    int64_t lru_working_set_blocks;
    VECTOR(CachePoint) lru_curve; /* from few blocks up to the ceiling */
} CacheAnswer;

/* A ladder of capacities, up to where LRU levels off. */
bool cache_usual_capacities(Arena *arena, CacheQuestion *question, KvsimError *error);
bool cache_measure(Arena *arena, const CacheQuestion *question, Progress progress,
                   CacheAnswer *answer, KvsimError *error);

#endif
