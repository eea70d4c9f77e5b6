/* Options that the rest of a scenario leaves without an effect. */
#ifndef SCENARIOS_PARSE_UNUSED_H
#define SCENARIOS_PARSE_UNUSED_H

#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"

/* Fails with "--NAME reason" for the first of the options, between spaces, that the user gave. */
bool refuse_unused(Arena *arena, const Scenario *scenario, const char *names, const char *reason,
                   KvsimError *error);

/* Warns of each that the user gave while `feature` is off. It does not fail, so that a sweep can
 * turn a feature off and keep its settings. */
void warn_of_unused(const Scenario *scenario, const char *names, const char *feature, Notes *notes);
/* For a study from figures alone: warns of each option of a replay that the user gave, but for
 * those that size a pool and the `used` ones. */
void warn_of_replay_options(const Scenario *scenario, const char *used, Notes *notes);

#endif
