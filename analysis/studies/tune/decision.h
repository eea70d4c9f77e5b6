/* What tune concludes from its search, with every figure replayed on the whole trace. */
#ifndef ANALYSIS_STUDIES_TUNE_DECISION_H
#define ANALYSIS_STUDIES_TUNE_DECISION_H

#include "analysis/studies/tune/descent.h"

/* One way in which the best design differs from the scenario as given. */
typedef struct {
    size_t dimension;
    bool is_sized;             /* the design was searched without it */
    const Evaluation *without; /* then, its cheapest size; NULL if none meets the SLO */
} DesignChange;

typedef struct {
    const Evaluation *best;    /* or the nearest miss */
    const Evaluation *resized; /* the settings as given, at the size that they need; may be NULL */
    VECTOR(DesignChange) changes;
    const Evaluation *at_speed[STEP_SPEED_COUNT]; /* the best design's size; each may be NULL */
    Evaluations runners_up;
    Evaluations frontier; /* cheapest first; each has a lower latency than all that cost less */
    const Evaluation *predictive; /* the best design under that policy; may be NULL */
} Decision;

Decision decision_make(Tuner *tuner, const Descent *descent);

/* The objective whose figure the frontier shows: the time that is nearest to its limit, or else p95
 * TTFT. */
Slo decision_latency(const Tuner *tuner, const Evaluation *best);

/* The scenario as given. */
typedef struct {
    const char *failure; /* why it cannot run; then no more is set */
    Plan plan;
    Probe probe;
    FleetSize size;
    double gpus, cost; /* as a Blueprint has them */
} GivenFleet;

/* ---- decision_json.c and finding.c ---- */

void decision_to_json(Arena *arena, const Tuner *tuner, const GivenFleet *given,
                      const Decision *decision, const Plan *best_plan, cJSON *result);
NEVER_NULL const char *decision_finding(Arena *arena, const Tuner *tuner, const GivenFleet *given,
                                        const Decision *decision, const Plan *best_plan);

#endif
