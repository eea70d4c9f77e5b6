/* Refusing options that the rest of a scenario leaves without an effect. */
#ifndef SCENARIOS_UNUSED_H
#define SCENARIOS_UNUSED_H

#include "scenarios/scenario.h"

/* Fails with "--NAME reason" for the first of the options, between spaces, that the user gave. */
bool refuse_unused(Arena *arena, const Scenario *scenario, const char *names, const char *reason,
                   KvsimError *error);

#endif
