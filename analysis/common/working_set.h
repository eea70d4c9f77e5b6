/* The smallest capacity at which a policy reaches a hit rate, from as few replays as will tell. */
#ifndef ANALYSIS_COMMON_WORKING_SET_H
#define ANALYSIS_COMMON_WORKING_SET_H

#include "sim/cache/lru_curve.h"

typedef struct {
    int64_t blocks;
    double hit_rate;
} CachePoint;

typedef struct {
    const LruCurve *lru;     /* its shape guides the search */
    CachePoint ceiling;      /* of a cache that never evicts */
    double target_hit_rate;  /* at most the ceiling */
    const CachePoint *known; /* capacities that were replayed already, in any order */
    size_t known_count;
    void *context;
    bool (*replay)(void *context, CachePoint *point, KvsimError *error); /* fills the hit rate */
} WorkingSetSearch;

/* The answer reaches the target in a replay, and a replay within 0.5% below it does not. It is
 * below any known capacity that reaches the target, but for that 0.5%. */
bool working_set_find(const WorkingSetSearch *search, int64_t *blocks, KvsimError *error);

#endif
