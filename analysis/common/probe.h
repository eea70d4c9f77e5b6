/* One replay that a search makes, judged against the scenario's SLO. It keeps little, so that a
 * search can make thousands. */
#ifndef ANALYSIS_COMMON_PROBE_H
#define ANALYSIS_COMMON_PROBE_H

#include "analysis/common/bottleneck.h"
#include "analysis/common/cost.h"
#include "analysis/common/replay.h"

typedef enum {
    STEPS_AS_ESTIMATED,
    STEPS_FASTER, /* by their known error */
    STEPS_SLOWER,
    STEP_SPEED_COUNT
} StepSpeed;

/* What to multiply --step-time-scale by, for steps with that relative error. */
static inline double step_factor_at(double error, StepSpeed speed)
{
    return speed == STEPS_SLOWER ? 1 + error : speed == STEPS_FASTER ? 1 - MIN(error, 0.9) : 1;
}

/* Multiplies the step times of every group of replicas. */
bool steps_scale(Scenario *scenario, double factor, KvsimError *error);

typedef struct {
    Verdict verdict;
    double *figures; /* one for each objective; NaN where there is none */
    double rejected_share;
    int64_t stopped_after; /* the requests that had ended, if it was stopped early; otherwise 0 */

    const KvsimResult *result; /* NULL, with all below, if it did not start or was stopped */
    Bottleneck bottleneck;
    Cost cost;
    const cJSON *run; /* for the study's result; NULL unless it met the SLO */
} Probe;

/* `stop_within` is early_stop_create()'s `requests`, or 0 to finish the replay in any case. Nothing
 * in the probe points into the replay's plan. */
bool probe_run(Arena *arena, const Replay *replay, int64_t stop_within, Probe *probe,
               KvsimError *error);

/* For a plan that could not be built. Returns false unless the error is in the options. */
bool probe_not_started(Arena *arena, const KvsimError *error, Probe *probe);

static inline bool probe_meets_slo(const Probe *probe)
{
    return probe->verdict.misses == 0;
}

/* Adds "met", "missed", "figures", "rejected_share", "overloaded" and "stopped_after". */
void probe_to_json(Arena *arena, const Slos *slos, const Probe *probe, cJSON *object);

#endif
