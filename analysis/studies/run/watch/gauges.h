/* The fleet's gauges at one sample, as the columns of a timeline. */
#ifndef ANALYSIS_STUDIES_RUN_WATCH_GAUGES_H
#define ANALYSIS_STUDIES_RUN_WATCH_GAUGES_H

#include "sim/kvsim.h"

typedef enum {
    /* Levels, at the moment of the sample. */
    GAUGE_REPLICAS,
    GAUGE_POOL_BLOCKS,
    GAUGE_ACTIVE_BLOCKS,
    GAUGE_RESERVED_BLOCKS,
    GAUGE_CACHED_BLOCKS,
    GAUGE_EMPTY_BLOCKS,
    GAUGE_RUNNING,
    GAUGE_WAITING,
    GAUGE_DEMAND_BLOCKS,
    GAUGE_FORECAST_BLOCKS,
    /* Each replica's peak since the sample before, summed. */
    GAUGE_PEAK_ACTIVE_BLOCKS,
    GAUGE_PEAK_WAITING,
    /* Counts since the sample before. */
    GAUGE_PREEMPTIONS,
    GAUGE_EVICTIONS,
    GAUGE_REJECTIONS,
    GAUGE_OUTPUT_TOKENS,
    GAUGE_COUNT,
    FIRST_PEAK_GAUGE = GAUGE_PEAK_ACTIVE_BLOCKS,
    FIRST_COUNT_GAUGE = GAUGE_PREEMPTIONS
} Gauge;

typedef struct {
    int64_t values[GAUGE_COUNT];
    bool has_forecast;
} Gauges;

const char *gauge_name(Gauge gauge);

/* Reads one replay's samples in turn. */
typedef struct {
    const KvsimConfig *config;
    bool prefillers_only;
    Gauges totals; /* of the counts so far; starts zeroed */
} GaugeReader;

Gauges gauges_read(GaugeReader *reader, const KvsimSample *sample);

/* Whether the prefillers of a disaggregated fleet have a figure of their own for it. */
static inline bool gauge_is_by_role(Gauge gauge)
{
    return gauge != GAUGE_FORECAST_BLOCKS && gauge != GAUGE_REJECTIONS &&
           gauge != GAUGE_OUTPUT_TOKENS;
}

/* The first multiple of the interval after a time. */
static inline int64_t next_tick_ns(int64_t time_ns, int64_t interval_ns)
{
    return (time_ns / interval_ns + 1) * interval_ns;
}

#endif
