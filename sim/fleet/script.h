/* Replicas that join, drain or fail at set times. */
#ifndef SIM_FLEET_SCRIPT_H
#define SIM_FLEET_SCRIPT_H

#include "sim/fleet/members.h"

typedef struct {
    Event event;
    const KvsimReplicaEvent **by_time;
    int32_t next;
} Script;

void script_init(MemberGroup *group);

#endif
