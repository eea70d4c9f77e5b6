/* Adding up the replicas and tiers of a finished run. */
#ifndef SIM_FLEET_RESULT_H
#define SIM_FLEET_RESULT_H

#include "sim/fleet/request.h"

/* The result is one allocation that belongs to no arena, so make it last. */
NEVER_NULL KvsimResult *result_build(Fleet *fleet);

#endif
