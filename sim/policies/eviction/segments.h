/* What slru, s3fifo and arc share: a cache in two segments, of new blocks and of proven ones. */
#ifndef SIM_POLICIES_EVICTION_SEGMENTS_H
#define SIM_POLICIES_EVICTION_SEGMENTS_H

#include "sim/policies/instance.h"

enum {
    SEGMENT_NEW,
    SEGMENT_PROVEN,
    SEGMENTS
};

/* A run's notes. */
typedef struct {
    int64_t order; /* in its segment; the lowest goes first */
    int32_t segment;
    int32_t chances; /* s3fifo: rounds that it survives without another hit */
} Seat;

typedef struct {
    KvsimHost *host;
    int64_t blocks[SEGMENTS];
    int64_t last_order;
} CacheSegments;

static inline Seat *seat_of(const KvsimRun *run)
{
    return run->notes;
}

static inline void segments_add(CacheSegments *segments, KvsimRun *run, int32_t segment)
{
    segments->blocks[segment] += run->blocks;
    *seat_of(run) = (Seat){++segments->last_order, segment, 0};
}

/* Adds a newly stored run, whose blocks before `known_end` have been cached before. */
static inline void segments_add_known(CacheSegments *segments, KvsimRun *run, int32_t known_end)
{
    if (known_end > run->first_block && known_end < run->prefix.blocks) {
        segments_add(segments, segments->host->split(segments->host, run, known_end),
                     SEGMENT_PROVEN);
    }
    segments_add(segments, run, known_end == run->prefix.blocks ? SEGMENT_PROVEN : SEGMENT_NEW);
}

/* Moves a run to the young end of a segment, which may be its own. */
static inline void segments_move(CacheSegments *segments, KvsimRun *run, int32_t segment)
{
    segments->blocks[seat_of(run)->segment] -= run->blocks;
    segments_add(segments, run, segment);
}

static inline KvsimRank segments_rank(void *state, const KvsimRun *run)
{
    (void)state;
    return (KvsimRank){.queue = seat_of(run)->segment, .rank = seat_of(run)->order};
}

/* This hook and the next two are for a state that starts with its Segments. */
static inline void segments_evicted(void *state, const KvsimRun *run, int32_t last_blocks)
{
    CacheSegments *segments = state;
    segments->blocks[seat_of(run)->segment] -= last_blocks;
}

/* These two keep both segments in LRU order. */
static inline void segments_hit(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    segments_move(state, run, SEGMENT_PROVEN);
}

static inline void segments_released(void *state, KvsimRun *run, const KvsimJob *job)
{
    (void)job;
    segments_move(state, run, seat_of(run)->segment);
}

/* Under those two, proven runs that are used together stay next to each other in that order. */
static inline bool segments_are_proven(const KvsimRun *upper, const KvsimRun *lower)
{
    return seat_of(upper)->segment == SEGMENT_PROVEN && seat_of(lower)->segment == SEGMENT_PROVEN;
}

/* The oldest new leaf while there are more than `new_blocks`, and otherwise the oldest proven one.
 * If that segment has no leaf, the other gives one. */
static inline KvsimRun *segments_choose(const CacheSegments *segments, int64_t new_blocks,
                                        int64_t *max_blocks)
{
    KvsimHost *host = segments->host;
    KvsimRun *oldest_new = host->lowest(host, SEGMENT_NEW);
    KvsimRun *oldest_proven = host->lowest(host, SEGMENT_PROVEN);
    const int64_t excess = segments->blocks[SEGMENT_NEW] - new_blocks;
    if (oldest_new != NULL && excess > 0) {
        *max_blocks = excess;
        return oldest_new;
    }
    return oldest_proven != NULL ? oldest_proven : oldest_new;
}

#endif
