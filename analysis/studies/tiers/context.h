/* What the tiers study was asked, and the fleet and traffic that every stack is tried on. */
#ifndef ANALYSIS_STUDIES_TIERS_CONTEXT_H
#define ANALYSIS_STUDIES_TIERS_CONTEXT_H

#include "analysis/common/arrivals.h"
#include "analysis/common/prompt_cache.h"
#include "analysis/common/recording.h"
#include "scenarios/plan.h"

/* A figure that the user did not give is NaN. */
typedef struct {
    double target_hit_rate, ttl_s, latency_budget_s, gpu_price;
    double headroom, redundancy;
    double max_dram_bytes; /* beside one pool */
    double max_rejected;
    int64_t rebuild_ns;
    double rebuild_share;
    int64_t threads;
} TiersOptions;

typedef struct {
    Arena *arena;
    const Plan *plan;
    TiersOptions options;
    ArrivalSpan span;
    PromptCache cache; /* of the whole traffic */
    /* The replicas that compute prompts, and so gain from tiers: the prefillers, if there are any.
     * Each of their data-parallel ranks has a pool, and tiers of its own. */
    ReplicaGroup group;
    int32_t pools, gpus_per_pool;
} TiersContext;

bool tiers_context_open(Arena *arena, const Plan *plan, TiersContext *context, KvsimError *error);

/* That a tier stores. For a hybrid model it is the mean over these prompts. */
double tiers_token_bytes(const TiersContext *context);

/* The group's own option of that name, as a scenario sets it: "tier" or "prefill.tier". */
NEVER_NULL const char *tiers_option_name(Arena *arena, const TiersContext *context,
                                         const char *name);
/* The same as a flag: "--tier dram:1TiB" or "--prefill tier=dram:1TiB". */
NEVER_NULL const char *tiers_flag(Arena *arena, const TiersContext *context, const char *name,
                                  const char *value);
/* What has a pool: "replica", "prefiller" or "data-parallel rank". */
const char *tiers_pool_owner(const TiersContext *context);

#endif
