/* The arithmetic of headroom, for one replica and one reaction window.
 *
 *     pool = working set + active | burst + allowance | slack
 *            ------ baseline ----   ----- reserve ---
 */
#ifndef ANALYSIS_STUDIES_HEADROOM_BUDGET_H
#define ANALYSIS_STUDIES_HEADROOM_BUDGET_H

#include "sim/base/json.h"

typedef struct {
    int64_t pool_blocks, working_set_blocks, active_blocks;
    double allowance;
    double block_bytes; /* NaN if it is not known */
} PoolNeeds;

typedef struct {
    double window_s;
    int64_t burst_blocks, baseline_blocks, reserve_blocks, slack_blocks;
    /* All 0 if the reserve is 0, or the whole pool. vLLM counts idle cached blocks as free, so the
     * low-water mark is the reserve plus the working set, unless the pool cannot hold both. */
    KvsimWatermarks watermarks;
    bool watermarks_keep_working_set;
} PoolBudget;

PoolBudget budget_of(const PoolNeeds *needs, double window_s, int64_t burst_blocks);
void budget_to_json(Arena *arena, const PoolNeeds *needs, const PoolBudget *budget, cJSON *object);

/* The value of vllm:kv_cache_usage_perc with so many blocks free. */
double needs_usage_at(const PoolNeeds *needs, int64_t free_blocks);
/* Fills `object` with the watermarks as blocks, as usage, and as options. */
void watermarks_to_json(Arena *arena, const PoolNeeds *needs, const PoolBudget *budget,
                        cJSON *object);

#endif
