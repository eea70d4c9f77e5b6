/* The options that change the number of replicas: --autoscale and --replica-event. */
#ifndef SCENARIOS_SCALING_H
#define SCENARIOS_SCALING_H

#include "scenarios/scenario.h"

/* `fleet->replicas` is set. */
bool scaling_configure(Arena *arena, const Scenario *scenario, KvsimFleet *fleet,
                       KvsimError *error);

#endif
