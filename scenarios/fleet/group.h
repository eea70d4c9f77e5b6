/* Replicas of one kind: what they run on, their engine, their tiers and their router. */
#ifndef SCENARIOS_FLEET_GROUP_H
#define SCENARIOS_FLEET_GROUP_H

#include "scenarios/hardware/hardware.h"

typedef struct {
    KvsimRole role;
    const Scenario *scenario; /* with these replicas' own values of every option */
    const Hardware *hardware;
    const KvsimConfig *config; /* `fleet.replicas` is their count */
} ReplicaGroup;

/* The engines in one replica, each with a queue and a pool of its own. */
static inline int32_t group_ranks(const ReplicaGroup *group)
{
    return MAX(group->config->data_parallel_size, 1);
}

static inline int32_t group_gpus_per_rank(const ReplicaGroup *group)
{
    return group->hardware->gpus_per_replica / group_ranks(group);
}

/* Of all its replicas, at the start. */
static inline int64_t group_gpus(const ReplicaGroup *group)
{
    return (int64_t)group->config->fleet.replicas * group->hardware->gpus_per_replica;
}

/* One block over all of a rank's GPUs, however many copies of it a tier stores. */
int64_t group_block_bytes(const ReplicaGroup *group);

/* Adds the hardware, the count, the parallelism, one rank's pool and the step times. */
void group_describe(Arena *arena, const ReplicaGroup *group, cJSON *object);

#endif
