/* A stack of tiers, and how the fleet does with it. */
#ifndef ANALYSIS_STUDIES_TIERS_STACK_H
#define ANALYSIS_STUDIES_TIERS_STACK_H

#include "analysis/common/arrivals.h"
#include "analysis/common/replay.h"
#include "analysis/common/verdict.h"
#include "analysis/studies/tiers/meter.h"
#include "scenarios/fleet/tiers.h"

typedef struct {
    const char *family;                 /* "dram+nvme"; "none" for the GPUs alone */
    const char *tiers[KVSIM_MAX_TIERS]; /* each as --tier takes it */
    size_t tier_count;
    double usable_bytes;     /* of its lowest tier */
    bool rebuilds;           /* that tier fails halfway, and only the rebuild is measured */
    double assumed_hit_rate; /* for traffic with no identity; otherwise 0 */

    /* From stacks_replay(). */
    TierSpec specs[KVSIM_MAX_TIERS];
    const cJSON *run;
    const KvsimResult *result;
    Readings readings;
    Verdict service; /* on the SLO and the latency budget, and not on the hit rate */
    double cost_per_month;
} TierStack;

typedef VECTOR(TierStack *) TierStacks;

/* What all of a study's stacks are tried on. */
typedef struct {
    Arena *arena;
    const Plan *plan;
    ArrivalSpan span;
} TiersContext;

/* Replays those that have not been yet, on all threads. */
bool stacks_replay(const TiersContext *context, const TierStacks *stacks, Progress progress,
                   KvsimError *error);

bool stack_is_of(const TierStack *stack, const char *family);
double stack_hit_rate(const TierStack *stack);
/* "--tier dram:256GiB --tier nvme:2TiB". */
NEVER_NULL const char *stack_options(Arena *arena, const TierStack *stack);

/* Its size, cost and service. */
void stack_to_json(Arena *arena, const TierStack *stack, cJSON *object);
/* Its throughput, by level and in all, and the latency that it adds. */
void stack_flows_to_json(const TiersContext *context, const TierStack *stack, cJSON *object);
/* Adds "iops", "peak_iops", "bandwidth_bytes_per_s" and their like. */
void flow_to_json(const TiersContext *context, const TierFlow *flow, cJSON *object);

#endif
