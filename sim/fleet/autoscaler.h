/* Kubernetes' horizontal pod autoscaler, with its default scaling behaviour. Each group of
 * replicas has its own. */
#ifndef SIM_FLEET_AUTOSCALER_H
#define SIM_FLEET_AUTOSCALER_H

#include "sim/fleet/members.h"

typedef struct {
    int64_t time_ns;
    int32_t replicas;
} Recommendation;

typedef struct {
    Event turn;
    VECTOR(Recommendation) highest; /* of the scale-down window: each lower than the one before */
} Autoscaler;

/* A deployment starts another replica at once for one that it did not itself remove. */
void autoscaler_replace(MemberGroup *group);

#endif
