/* A study that works in two ways refuses the options of the way that it is not taking. */
#ifndef ANALYSIS_UNUSED_H
#define ANALYSIS_UNUSED_H

#include "scenarios/scenario.h"

/* Fails with "--NAME reason" for the first of the options, between spaces, that the user gave. */
bool refuse_unused(Arena *arena, const Scenario *scenario, const char *names, const char *reason,
                   KvsimError *error);

#endif
