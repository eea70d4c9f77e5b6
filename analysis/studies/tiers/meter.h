/* Watches one replay for the tiers study, over a stretch of its time: what crossed each level's
 * links, how long requests waited for it, and how much prefill the hits spared. */
#ifndef ANALYSIS_STUDIES_TIERS_METER_H
#define ANALYSIS_STUDIES_TIERS_METER_H

#include "analysis/common/arrivals.h"

/* Over the whole fleet. Writes count every copy. The peak is that of one second. */
typedef struct {
    double read_bytes_per_s, write_bytes_per_s, peak_bytes_per_s;
} TierFlow;

typedef struct {
    double prefix_hit_rate;
    KvsimDistribution ttft_s;
    KvsimDistribution load_s;      /* from starting a request's load to admitting it */
    KvsimDistribution recompute_s; /* what computing the same tokens would have taken */
    double spared_s;               /* of replicas' time, by all hits, at any level */
    TierFlow levels[KVSIM_MAX_TIERS], all;
} TierReadings;

typedef struct Meter Meter;

/* `config` is that of the replicas with the tiers. Means leave out the idle stretches of `span`. */
NEVER_NULL Meter *meter_create(Arena *arena, const KvsimConfig *config, const ArrivalSpan *span,
                               int64_t from_ns, int64_t until_ns);
KvsimObserver meter_observer(Meter *meter);
TierReadings meter_read(Meter *meter);

#endif
