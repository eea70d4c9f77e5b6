/* LRU's hit rate at every capacity, from one pass over the requests (Mattson's stack distances).
 * Each answer is exactly what cache_replay() gives under "lru". Memory grows with the prompts that
 * have an identity. */
#ifndef SIM_CACHE_LRU_CURVE_H
#define SIM_CACHE_LRU_CURVE_H

#include "sim/base/arena.h"

/* From `blocks` up to the next knot, each further block brings `slope` more hits. */
typedef struct {
    int64_t blocks, hit_blocks, slope;
} Knot;

/* Warm-up requests fill the cache, and count only towards `distinct_blocks`. */
typedef struct {
    int32_t block_size;
    int64_t requests, prompt_tokens;
    int64_t distinct_blocks; /* a cache this large never evicts */
    double late_ceiling;     /* what that cache hits in the second half of the requests */
    const Knot *knots;       /* the first is at 0, and the last reaches the ceiling */
    size_t knot_count;
} LruCurve;

/* The source must be in order of arrival, followers included. */
bool lru_curve_measure(Arena *arena, const KvsimSource *source, int32_t block_size, LruCurve *curve,
                       KvsimError *error);

double lru_curve_hit_rate(const LruCurve *curve, int64_t blocks);
/* The hit rate of a cache that never evicts, which no policy can pass. */
double lru_curve_ceiling(const LruCurve *curve);
/* The fewest blocks that reach the hit rate, or -1 if it is above the ceiling. */
int64_t lru_curve_working_set(const LruCurve *curve, double hit_rate);

#endif
