/* Admission control: the limits that a request must pass, with the least urgent shed first. */
#ifndef SIM_FLEET_ADMISSION_CONTROL_H
#define SIM_FLEET_ADMISSION_CONTROL_H

#include "sim/fleet/members.h"

typedef struct {
    KvsimRefusal cause;
    int64_t back_off_ns; /* 0 leaves it to the client */
} Refusal;

typedef struct {
    const KvsimFrontDoor *config;
    bool has_limits;
    int32_t priorities[MAX_PRIORITY_CLASSES]; /* those seen so far */
    int32_t priority_count;
    double bucket; /* as of `bucket_ns` */
    int64_t bucket_ns;
} AdmissionControl;

void admission_init(AdmissionControl *admission, const KvsimFrontDoor *config);

/* Before routing, and after it. Only a request that passes both is charged to the bucket. */
bool admission_fleet_refuses(Fleet *fleet, const Request *request, Refusal *refusal);
bool admission_replica_refuses(Fleet *fleet, const Request *request, Member *member,
                               const Member *prefiller, Refusal *refusal);

#endif
