/* The unloaded floor: each request alone on one idle replica, in the trace's order. Where that
 * misses the SLO, neither more replicas nor less load can meet it. */
#ifndef ANALYSIS_STUDIES_CAPACITY_FLOOR_H
#define ANALYSIS_STUDIES_CAPACITY_FLOOR_H

#include "analysis/common/replay.h"
#include "analysis/common/verdict.h"

/* The traffic as a whole, warm-up included. Times are on the plan's clock. */
typedef struct {
    int64_t requests, tokens;
    int64_t first_arrival_ns, last_arrival_ns;
    int32_t longest_prompt_tokens;
} Extent;

static inline bool extent_is_one_batch(const Extent *extent)
{
    return extent->first_arrival_ns == extent->last_arrival_ns;
}

typedef struct {
    Extent extent;
    const cJSON *run;
    Verdict verdict;   /* on times and rejections alone */
    bool out_of_reach; /* it misses even with all the cache that a larger fleet could bring */
} Floor;

bool floor_measure(Arena *arena, const Plan *plan, const char *policy, Floor *floor,
                   KvsimError *error);

/* Of a floor that misses: why, and what would help. Whole sentences. */
NEVER_NULL const char *floor_explain(Arena *arena, const Plan *plan, const Floor *floor);

#endif
