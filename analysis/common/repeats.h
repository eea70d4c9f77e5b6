/* --repeat: the same plan again under seeds that count up from --seed, so that two results pair off
 * repeat by repeat. A new seed gives a generated workload new requests, and a recorded trace new
 * jitter. The first repeat is the plan itself, which the caller replays. */
#ifndef ANALYSIS_COMMON_REPEATS_H
#define ANALYSIS_COMMON_REPEATS_H

#include "analysis/common/replay.h"

typedef struct {
    const Plan *plan;
    size_t count;
    double *figures; /* by policy, then metric, then repeat */
} Repeats;

/* Before the plan is built: gives a recorded trace the jitter that repeats need. */
void repeats_settle_jitter(Scenario *scenario);

Repeats repeats_create(Arena *arena, const Plan *plan);
/* Replays a repeat after the first. Threads may each do their own. */
bool repeats_replay(const Repeats *repeats, size_t policy, size_t repeat, const Task *task,
                    KvsimError *error);
/* Adds "repeats" to a result whose "runs" are the first repeat, and "intervals" to each run. */
void repeats_to_json(Arena *arena, const Repeats *repeats, cJSON *result, Notes *notes);

#endif
