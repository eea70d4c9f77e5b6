/* The policies that a scenario names. */
#ifndef SCENARIOS_FLEET_POLICIES_H
#define SCENARIOS_FLEET_POLICIES_H

#include "scenarios/fleet/plugins.h"
#include "scenarios/parse/notes.h"
#include "sim/policies/spec.h"

typedef VECTOR(const char *) PolicyNames;

/* Checks each name of --policy. `*specs` has one entry for each. */
bool policies_read(Arena *arena, const Scenario *scenario, const Plugins *plugins,
                   PolicyNames *names, const PolicySpec **specs, KvsimError *error);

void policy_note_sees_future(Notes *notes, const char *policy);

#endif
