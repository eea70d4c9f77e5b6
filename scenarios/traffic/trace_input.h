/* Loads a trace as a scenario's options for reading one describe. */
#ifndef SCENARIOS_TRAFFIC_TRACE_INPUT_H
#define SCENARIOS_TRAFFIC_TRACE_INPUT_H

#include "scenarios/parse/scenario.h"
#include "traces/trace.h"

bool trace_input_load(Arena *arena, const Scenario *scenario, const char *path, Trace **trace,
                      KvsimError *error);

#endif
