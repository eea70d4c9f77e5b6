/* S3-FIFO (Yang et al., SOSP 2023). New blocks pass through a small queue. Those that are hit
 * there, or stored again while their ghosts last, join the main queue, where each hit buys another
 * round. A hit moves a run at once, as it could not reach the head of the small queue before its
 * children. */
#include "sim/policies/eviction/ghosts.h"
#include "sim/policies/eviction/segments.h"

enum {
    MAX_CHANCES = 3
};

typedef struct {
    CacheSegments segments;
    Ghosts *ghosts;
    int64_t small_blocks, main_blocks;
} S3Fifo;

/* Further hits change nothing for either. */
static bool have_every_chance(const KvsimRun *upper, const KvsimRun *lower)
{
    return seat_of(upper)->chances == MAX_CHANCES && seat_of(lower)->chances == MAX_CHANCES;
}

static void *create(KvsimHost *host)
{
    S3Fifo *s3fifo = host->allocate(host, 1, sizeof *s3fifo);
    const int64_t total = host->state(host).total_blocks;
    const int64_t small = (int64_t)(host->parameter(host, "small_share") * (double)total);
    *s3fifo = (S3Fifo){{.host = host}, ghosts_create(host), small, total - small};
    policy_allow_folding(host, (FoldRule){.alike = have_every_chance, .notes_stand_still = true});
    return s3fifo;
}

static void stored(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    S3Fifo *s3fifo = state;
    ghosts_limit(s3fifo->ghosts, SEGMENT_NEW, s3fifo->main_blocks);
    int32_t returned[SEGMENTS];
    segments_add_known(&s3fifo->segments, run, ghosts_revive(s3fifo->ghosts, run, returned));
}

static void hit(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    Seat *seat = seat_of(run);
    if (seat->segment == SEGMENT_NEW) {
        segments_move(state, run, SEGMENT_PROVEN);
    } else if (seat->chances < MAX_CHANCES) {
        seat->chances++;
    }
}

static KvsimRun *choose(void *state, int64_t *max_blocks)
{
    S3Fifo *s3fifo = state;
    for (;;) {
        KvsimRun *run = segments_choose(&s3fifo->segments, s3fifo->small_blocks, max_blocks);
        Seat *seat = seat_of(run);
        if (seat->chances == 0) {
            return run;
        }
        seat->chances--;
        seat->order = ++s3fifo->segments.last_order;
        s3fifo->segments.host->rerank(s3fifo->segments.host, run);
    }
}

static void evicted(void *state, const KvsimRun *run, int32_t last_blocks)
{
    S3Fifo *s3fifo = state;
    segments_evicted(&s3fifo->segments, run, last_blocks);
    if (seat_of(run)->segment == SEGMENT_NEW) {
        ghosts_add(s3fifo->ghosts, SEGMENT_NEW, run->prefix, last_blocks);
    }
}

static const KvsimParameter PARAMETERS[] = {
    {"small_share", 0.1, 0, 1, .help = "of the pool, for blocks that have had no hit"},
    {0},
};

const KvsimPart eviction_s3fifo = {
    .name = "s3fifo",
    .summary = "S3-FIFO: a small queue filters out blocks that are used once",
    .decision = KVSIM_EVICTION,
    .parameters = PARAMETERS,
    .create = create,
    .eviction = &(const KvsimEviction){.run_bytes = sizeof(Seat),
                                       .queues = SEGMENTS,
                                       .rank = segments_rank,
                                       .choose = choose,
                                       .stored = stored,
                                       .hit = hit,
                                       .evicted = evicted},
};
