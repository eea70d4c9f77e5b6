/* A stack of tiers, and how the fleet does with it. */
#ifndef ANALYSIS_STUDIES_TIERS_STACK_H
#define ANALYSIS_STUDIES_TIERS_STACK_H

#include "analysis/common/replay.h"
#include "analysis/common/verdict.h"
#include "analysis/studies/tiers/context.h"
#include "analysis/studies/tiers/meter.h"
#include "scenarios/fleet/tiers.h"

typedef struct {
    const char *tiers[KVSIM_MAX_TIERS]; /* each as --tier takes it */
    TierSpec specs[KVSIM_MAX_TIERS];
    size_t tier_count;
    double usable_bytes;   /* of its lowest tier */
    double cost_per_month; /* over the whole fleet */

    const char *option, *value; /* one more change to the scenario; may be NULL */
    bool is_metered;            /* which slows a replay, so the search does without */
    bool rebuilds; /* its lowest tier fails halfway, and only the rebuild is measured */

    /* From stacks_replay(). */
    const KvsimResult *result;
    double cost_per_hour; /* of the fleet and its tiers; NaN without a price */
    const cJSON *run;     /* of a metered one, as is the next */
    TierReadings readings;
    Verdict service; /* on the SLO and the latency budget, and not on the hit rate */
} TierStack;

typedef VECTOR(TierStack *) TierStacks;

/* Puts a tier below the others, and adds its price. */
bool stack_add_tier(const TiersContext *context, TierStack *stack, const char *tier,
                    KvsimError *error);
/* The same tiers, not yet replayed, with one option changed unless that is NULL. */
NEVER_NULL TierStack *stack_variant(const TiersContext *context, const TierStack *stack,
                                    const char *option, const char *value);

/* Replays those that have not been yet, on all threads. */
bool stacks_replay(const TiersContext *context, const TierStacks *stacks, Progress progress,
                   KvsimError *error);
bool stack_replay(const TiersContext *context, TierStack *stack, KvsimError *error);
/* Replays it with a meter, unless it has been. */
bool stack_meter(const TiersContext *context, TierStack *stack, KvsimError *error);

static inline double stack_hit_rate(const TierStack *stack)
{
    return stack->result->prefix_hit_rate;
}

/* NaN if no request completed. */
double stack_ttft_p95_s(const TierStack *stack);
/* How many of that tier the fleet has. */
double stack_tier_copies(const TiersContext *context, const TierSpec *spec);
/* "--tier dram:256GiB --tier nvme:2TiB". */
NEVER_NULL const char *stack_flags(const TiersContext *context, const TierStack *stack);

#endif
