/* What a fleet's configuration turns on, and the ranges that it must keep to. */
#ifndef SIM_FLEET_CHECK_H
#define SIM_FLEET_CHECK_H

#include "sim/base/error.h"

#define FLEET_MAX_RETRIES 1000

bool autoscaler_is_on(const KvsimAutoscaler *config);
bool fleet_may_grow(const KvsimFleet *fleet);

/* All but the router's name and parameters. */
bool fleet_check(const KvsimConfig *config, KvsimError *error);

#endif
