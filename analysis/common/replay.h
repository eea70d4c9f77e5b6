/* One replay of a plan under one policy, and its entry in a result's "runs". Every study that
 * simulates goes through here. */
#ifndef ANALYSIS_COMMON_REPLAY_H
#define ANALYSIS_COMMON_REPLAY_H

#include "analysis/common/early_stop.h"
#include "analysis/common/study.h"
#include "scenarios/plan.h"

typedef struct {
    const Plan *plan;
    const char *policy;
    const KvsimObserver *observer; /* may be NULL */
    const KvsimSource *source;     /* in place of the plan's traffic; may be NULL */
    Progress progress;
    EarlyStop *stop; /* in place of the observer, which it should have inside; may be NULL */
    int32_t threads; /* 0 counts as 1 */
} Replay;

/* The result lasts as long as the arena, and is NULL if the replay was stopped early. */
bool replay_run(Arena *arena, const Replay *replay, const KvsimResult **result, KvsimError *error);

/* Fills `run`, an empty object. */
void replay_to_json(Arena *arena, const Replay *replay, const KvsimResult *result, cJSON *run);

#endif
