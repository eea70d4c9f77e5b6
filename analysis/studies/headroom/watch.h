/* Watches one replay for the headroom study, and reads each pool's blocks at even ticks. A replica
 * has one pool, or one for each data-parallel rank. */
#ifndef ANALYSIS_STUDIES_HEADROOM_WATCH_H
#define ANALYSIS_STUDIES_HEADROOM_WATCH_H

#include "analysis/common/active_time.h"
#include "analysis/common/arrivals.h"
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
    int32_t pool, prompt_pool; /* that it ended on, and that computed its prompt */
} RequestRoute;

typedef struct {
    Map by_id; /* to an index */
    VECTOR(RequestRoute) all;
} RequestRoutes;

/* NULL if the request was not seen. */
const RequestRoute *routes_find(const RequestRoutes *routes, int64_t id);

typedef struct {
    size_t group; /* as plan_group() counts them */
    BlockSeries *series;
    BlockLevel held; /* the last reading, which stands while the fleet is idle */
    double block_ticks, output_block_ticks; /* the sums of its readings */
    double squared_block_ticks;
    int64_t busy_ticks, spell_ticks, longest_spell_ticks; /* not nearly empty: in all, and on end */
    int64_t ended_output_tokens;
    int64_t over_ticks, longest_over_ticks; /* on end with its demand above the real pool */
} WatchedPool;

typedef struct PoolWatch {
    Arena *arena;
    const Plan *plan;
    const Plan *real; /* whose pools are the real ones, whatever the replay's */
    Ticks ticks;
    /* A replay of the same plan, which tells idle time from a lull and a cold start from a burst.
     * With NULL, every tick counts as it is. */
    const struct PoolWatch *earlier;
    RequestRoutes *routes; /* filled, unless it is NULL */
    /* To read one pool's idle cached blocks in place of every pool's active ones. If `unexpired` is
     * not NULL, no more count than it holds. */
    bool reads_retained;
    int32_t retained_pool;
    Retention *unexpired;

    VECTOR(WatchedPool) pools;
    const KvsimResult *result;
    TimeRanges idle; /* between samples; until the replay ends, any gap that could be idle */
    int64_t last_sample_ns, shortest_idle_ns, longest_spell_ns;
    bool has_failed;
    KvsimError failure;
} PoolWatch;

/* The share of a pool's ticks that percentiles are over. It is 1, unless spells of steady traffic
 * stand in far more time with only a trickle: then it is the share of the spells. */
double watch_traffic_share(const PoolWatch *watch, const WatchedPool *pool);

/* Replays the watch's plan under its first policy. */
bool watch_replay(PoolWatch *watch, Progress progress, KvsimError *error);

#endif
