/* A plan: all that it takes to replay a scenario under each of its policies. Building one finds
 * every mistake in the options before anything runs. A built plan never changes, so threads may
 * replay it at once; and each may build plans of its own, in its own arena, from one scenario. */
#ifndef SCENARIOS_PLAN_H
#define SCENARIOS_PLAN_H

#include "scenarios/fleet/group.h"
#include "scenarios/fleet/policies.h"
#include "scenarios/fleet/slo.h"
#include "scenarios/hardware/hardware.h"
#include "scenarios/traffic/traffic.h"

/* `scenario`, `hardware` and `config` are those of the first group, which --replicas counts. */
typedef struct {
    Scenario *scenario; /* a copy, with every default resolved */
    Hardware hardware;
    KvsimConfig config;             /* under the first policy */
    const ReplicaGroup *prefillers; /* NULL unless the fleet is disaggregated */
    Plugins plugins;
    PolicyNames policies;
    Slos slos;
    Traffic *traffic;
    Notes notes;
} Plan;

/* The scenario must outlive the plan. `earlier` is as for traffic_open(): a study that builds many
 * plans passes one plan's traffic to the others, and so reads the trace once. */
bool plan_build(Arena *arena, const Scenario *scenario, const Traffic *earlier, Plan *plan,
                KvsimError *error);
/* A --kv-blocks that any request fits, for a plan whose own pool does not matter. */
#define STAND_IN_BLOCKS "1000000000"

/* As plan_build() without traffic, for a study that brings its own requests or needs none. */
bool plan_configure(Arena *arena, const Scenario *scenario, Plan *plan, KvsimError *error);

/* The fleet is a list of groups, in the order of a result's `groups`: one that does both phases,
 * or the decoders and then the prefillers. */
size_t plan_group_count(const Plan *plan);
ReplicaGroup plan_group(const Plan *plan, size_t index);

/* For a shallow copy of a disaggregated plan: gives it a configuration of the prefillers that it
 * shares with no other plan, and returns that to be changed. */
NEVER_NULL KvsimConfig *plan_unshare_prefillers(Arena *arena, Plan *copy);

/* For a study that replays the first policy alone: says so if there are more. */
void plan_note_first_policy_only(const Plan *plan, Notes *notes);

/* Adds "trace", which has the checksum, and "setup": the hardware, the pool and the step times. */
void plan_describe(Arena *arena, const Plan *plan, cJSON *result);

#endif
