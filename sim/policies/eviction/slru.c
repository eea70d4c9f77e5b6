/* Segmented LRU. Blocks start on probation, and a hit protects them. When too many are protected,
 * the least recently used go back on probation, which is where evictions come from. */
#include "sim/policies/eviction/segments.h"

typedef struct {
    CacheSegments segments;
    int64_t protected_blocks;
} Slru;

static void *create(KvsimHost *host)
{
    Slru *slru = host->allocate(host, 1, sizeof *slru);
    const double blocks =
        host->parameter(host, "protected_share") * (double)host->state(host).total_blocks;
    *slru = (Slru){{.host = host}, (int64_t)blocks};
    policy_allow_folding(host, (FoldRule){.alike = segments_are_proven});
    return slru;
}

static void stored(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    segments_add(state, run, SEGMENT_NEW);
}

static KvsimRun *choose(void *state, int64_t *max_blocks)
{
    Slru *slru = state;
    KvsimHost *host = slru->segments.host;
    KvsimRun *oldest = NULL;
    while (slru->segments.blocks[SEGMENT_PROVEN] > slru->protected_blocks &&
           (oldest = host->lowest(host, SEGMENT_PROVEN)) != NULL) {
        segments_move(&slru->segments, oldest, SEGMENT_NEW);
        host->rerank(host, oldest);
    }
    return segments_choose(&slru->segments, 0, max_blocks);
}

static const KvsimParameter PARAMETERS[] = {
    {"protected_share", 0.8, 0, 1, .help = "the most of the pool that blocks with hits may keep"},
    {0},
};

const KvsimPart eviction_slru = {
    .name = "slru",
    .summary = "segmented LRU: blocks that have had a hit are protected",
    .decision = KVSIM_EVICTION,
    .parameters = PARAMETERS,
    .create = create,
    .eviction = &(const KvsimEviction){.run_bytes = sizeof(Seat),
                                       .queues = SEGMENTS,
                                       .rank = segments_rank,
                                       .choose = choose,
                                       .stored = stored,
                                       .hit = segments_hit,
                                       .released = segments_released,
                                       .evicted = segments_evicted},
};
