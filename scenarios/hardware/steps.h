/* The half of hardware_fit() that chooses the step times. */
#ifndef SCENARIOS_HARDWARE_STEPS_H
#define SCENARIOS_HARDWARE_STEPS_H

#include "scenarios/hardware/hardware.h"

bool hardware_fit_steps(Arena *arena, const Scenario *scenario, Hardware *hardware,
                        KvsimConfig *config, Notes *notes, KvsimError *error);

#endif
