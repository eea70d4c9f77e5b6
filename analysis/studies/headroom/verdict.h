/* The headroom study's verdict on one deployment: each group's budgets, and why its pools grow. */
#ifndef ANALYSIS_STUDIES_HEADROOM_VERDICT_H
#define ANALYSIS_STUDIES_HEADROOM_VERDICT_H

#include "analysis/studies/headroom/budget.h"
#include "analysis/studies/headroom/demand.h"

typedef enum {
    GROWTH_UNEVEN_ROUTING,
    GROWTH_ONE_HIT_PREFIXES,
    GROWTH_LONG_DECODES,
    GROWTH_LONG_PREFILLS
} GrowthSource;

typedef struct {
    ReplicaGroup replicas;
    PoolNeeds needs;
    VECTOR(PoolBudget) budgets; /* at least one, shortest window first */
    const PoolBudget *tightest; /* the one with the least slack */
    /* From a trace; with figures alone, `demand` is NULL. */
    const PoolDemand *demand;
    BlockLevel worst_growth; /* in the tightest budget's window */
    GrowthSource source;
} GroupHeadroom;

typedef struct {
    const Plan *plan;
    FleetDemand *demand;     /* NULL with figures alone */
    GroupHeadroom groups[2]; /* as plan_group() counts them. Watermarks guard the first */
    size_t group_count;
} Headroom;

/* The plan must outlive the verdict, and have no watermarks. */
bool headroom_measure(Arena *arena, const Plan *plan, const HeadroomOptions *options,
                      Progress progress, Headroom *headroom, KvsimError *error);
bool headroom_from_figures(Arena *arena, const Plan *plan, const HeadroomOptions *options,
                           int64_t active_blocks, Headroom *headroom, KvsimError *error);

/* The group whose slack is the least share of its pool. */
NEVER_NULL const GroupHeadroom *headroom_tightest(const Headroom *headroom);
bool headroom_fits(const Headroom *headroom);
bool group_misses_hit_rate(const GroupHeadroom *group);
/* Of the GPUs that the fleet starts with; NaN without a price. */
double headroom_cost_per_month(const Headroom *headroom);

#endif
