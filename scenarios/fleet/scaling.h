/* The options that change the number of replicas: --autoscale and --replica-event. */
#ifndef SCENARIOS_FLEET_SCALING_H
#define SCENARIOS_FLEET_SCALING_H

#include "scenarios/parse/scenario.h"

/* `fleet->replicas` is set. */
bool scaling_configure(Arena *arena, const Scenario *scenario, KvsimFleet *fleet,
                       KvsimError *error);

#endif
