/* The parts of hardware_load(), hardware_fit() and hardware_describe() that choose the step times.
 */
#ifndef SCENARIOS_HARDWARE_STEPS_H
#define SCENARIOS_HARDWARE_STEPS_H

#include "scenarios/hardware/hardware.h"

/* Reads --profile, if it names a file. */
bool hardware_load_profile(Arena *arena, const Scenario *scenario, Hardware *hardware,
                           KvsimError *error);
bool hardware_fit_steps(Arena *arena, const Scenario *scenario, Hardware *hardware,
                        KvsimConfig *config, Notes *notes, KvsimError *error);
void hardware_describe_steps(Arena *arena, const Hardware *hardware, cJSON *object);

#endif
