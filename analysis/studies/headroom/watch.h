/* Watches one replay for the headroom study, and reads each replica's blocks at even ticks. */
#ifndef ANALYSIS_STUDIES_HEADROOM_WATCH_H
#define ANALYSIS_STUDIES_HEADROOM_WATCH_H

#include "analysis/common/replay.h"
#include "analysis/studies/headroom/series.h"
#include "sim/cache/retention.h"

typedef struct {
    int64_t start_ns; /* the first arrival after the warm-up */
    int64_t tick_ns;
    const int64_t *window_ticks;
    size_t window_count;
} Ticks;

/* Where and when a request arrived. */
typedef struct {
    int64_t arrival_ns;
    int32_t replica;
} Route;

typedef struct {
    Map by_id; /* to an index */
    VECTOR(Route) all;
} Routes;

/* NULL if the request was not seen. */
const Route *routes_find(const Routes *routes, int64_t id);

typedef struct {
    BlockSeries *series;
    Level held; /* the last reading, which stands while the fleet is idle */
    int64_t ended_output_tokens;
    int64_t over_ticks, longest_over_ticks; /* on end with its demand above the pool */
} Watched;

typedef struct {
    Arena *arena;
    const Plan *plan;
    Ticks ticks;
    int64_t pool_blocks; /* the real one, whatever the replay's */
    Routes *routes;      /* filled, unless it is NULL */
    /* To read one replica's idle cached blocks in place of every replica's active ones. If
     * `unexpired` is not NULL, no more count than it holds. */
    bool reads_retained;
    int32_t retained_replica;
    Retention *unexpired;

    VECTOR(Watched) replicas;
    bool has_failed;
    KvsimError failure;
} Watch;

/* Replays the watch's plan under its first policy. */
bool watch_replay(Watch *watch, Progress progress, const KvsimResult **result, KvsimError *error);

#endif
