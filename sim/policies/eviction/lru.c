/* vLLM's free queue: blocks go in the order that they were released, the deepest first. */
#include "sim/policy.h"

static KvsimRank rank(void *state, const KvsimRun *run)
{
    (void)state;
    return (KvsimRank){.rank = run->released_order};
}

const KvsimPart eviction_lru = {
    .name = "lru",
    .summary = "least recently released first",
    .decision = KVSIM_EVICTION,
    .eviction = &(const KvsimEviction){.joins_runs = true,
                                       .joins_released_runs = true,
                                       .rank = rank,
                                       .queues_empty_blocks = true},
};

const KvsimPolicy policy_lru = {.name = "lru", .summary = "vLLM V1 as it ships", .eviction = "lru"};
