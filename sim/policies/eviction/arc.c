/* The adaptive replacement cache (Megiddo and Modha, FAST 2003), counted in blocks. One LRU segment
 * holds blocks used once, and another those used again. A ghost that returns shows that its segment
 * was too small, and moves the boundary. */
#include "sim/base/numbers.h"
#include "sim/policies/eviction/ghosts.h"
#include "sim/policies/eviction/segments.h"

typedef struct {
    CacheSegments segments;
    Ghosts *ghosts;
    int64_t total_blocks;
    double target_blocks; /* of the new segment */
} Arc;

static void *create(KvsimHost *host)
{
    Arc *arc = host->allocate(host, 1, sizeof *arc);
    *arc = (Arc){{.host = host}, ghosts_create(host), host->state(host).total_blocks, 0};
    policy_allow_folding(host, (FoldRule){.alike = segments_are_proven});
    return arc;
}

/* New blocks and their ghosts make at most one pool, and everything at most two. */
static void limit_ghosts(Arc *arc)
{
    const int64_t *cached = arc->segments.blocks;
    ghosts_limit(arc->ghosts, SEGMENT_NEW, arc->total_blocks - cached[SEGMENT_NEW]);
    ghosts_limit(arc->ghosts, SEGMENT_PROVEN,
                 2 * arc->total_blocks - cached[SEGMENT_NEW] - cached[SEGMENT_PROVEN] -
                     ghosts_blocks(arc->ghosts, SEGMENT_NEW));
}

static void stored(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    Arc *arc = state;
    limit_ghosts(arc);
    const double ratio = (double)MAX(1, ghosts_blocks(arc->ghosts, SEGMENT_PROVEN)) /
                         (double)MAX(1, ghosts_blocks(arc->ghosts, SEGMENT_NEW));
    int32_t returned[SEGMENTS];
    const int32_t known_end = ghosts_revive(arc->ghosts, run, returned);
    const double target = arc->target_blocks + returned[SEGMENT_NEW] * MAX(1, ratio) -
                          returned[SEGMENT_PROVEN] * MAX(1, 1 / ratio);
    arc->target_blocks = MAX(0, MIN(target, (double)arc->total_blocks));
    segments_add_known(&arc->segments, run, known_end);
}

static KvsimRun *choose(void *state, int64_t *max_blocks)
{
    const Arc *arc = state;
    return segments_choose(&arc->segments, (int64_t)arc->target_blocks, max_blocks);
}

static void evicted(void *state, const KvsimRun *run, int32_t last_blocks)
{
    Arc *arc = state;
    segments_evicted(&arc->segments, run, last_blocks);
    ghosts_add(arc->ghosts, seat_of(run)->segment, run->prefix, last_blocks);
}

const KvsimPart eviction_arc = {
    .name = "arc",
    .summary = "adaptive replacement: shifts room between recent and frequent blocks",
    .decision = KVSIM_EVICTION,
    .create = create,
    .eviction = &(const KvsimEviction){.run_bytes = sizeof(Seat),
                                       .queues = SEGMENTS,
                                       .rank = segments_rank,
                                       .choose = choose,
                                       .stored = stored,
                                       .hit = segments_hit,
                                       .released = segments_released,
                                       .evicted = evicted},
};
