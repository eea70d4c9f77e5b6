/* Adding up the replicas and tiers of a finished run. */
#ifndef SIM_FLEET_RESULT_H
#define SIM_FLEET_RESULT_H

#include "sim/engine/replica.h"

typedef struct {
    Replica *replica;
    int64_t paid_ns; /* since the warm-up ended */
} ServedReplica;

/* The result is one allocation that belongs to no arena, so make it last. */
NEVER_NULL KvsimResult *result_build(World *world, const ServedReplica *replicas, int32_t count,
                                     int64_t final_backlog);

#endif
