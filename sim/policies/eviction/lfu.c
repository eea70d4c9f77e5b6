/* Least frequently used. Hits count only while a block stays cached, and ties go as in LRU. */
#include "sim/policy.h"

enum {
    ORDER_BITS = 43,
    MAX_HITS = (1 << (63 - ORDER_BITS)) - 1
};

static KvsimRank rank(void *state, const KvsimRun *run)
{
    (void)state;
    const int64_t hits = run->hits < MAX_HITS ? run->hits : MAX_HITS;
    return (KvsimRank){.rank = (hits << ORDER_BITS) + run->released_order};
}

const KvsimPart eviction_lfu = {
    .name = "lfu",
    .summary = "fewest hits first, then least recently released",
    .decision = KVSIM_EVICTION,
    .eviction = &(const KvsimEviction){.joins_runs = true, .rank = rank},
};
