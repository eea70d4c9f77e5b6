/* From the engine's options to one replica's KvsimEngine. scheduler.h has what
 * depends on the engine beyond a set of option defaults. */
#ifndef SCENARIOS_HARDWARE_ENGINE_H
#define SCENARIOS_HARDWARE_ENGINE_H

#include "scenarios/hardware/hardware.h"

/* Sets the defaults that follow from the engine's name alone. */
void engine_apply_preset(Scenario *scenario);

/* Whether a number or flag differs from the engine's default. Who set it does not matter, so an
 * echoed `config` gets the same answer. */
bool engine_default_is_changed(Arena *arena, const Scenario *scenario, const char *name);

/* Sets all those defaults in the scenario, loads the hardware, and fills every field of `engine`
 * that hardware_fit() does not. */
bool engine_configure(Arena *arena, Scenario *scenario, Hardware *hardware, KvsimEngine *engine,
                      Notes *notes, KvsimError *error);

#endif
