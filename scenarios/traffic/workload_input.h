/* The JSON document of the workload that a scenario names, with the scenario's options laid over
 * it. It stands alone: saved as a file, it gives the same requests. */
#ifndef SCENARIOS_TRAFFIC_WORKLOAD_INPUT_H
#define SCENARIOS_TRAFFIC_WORKLOAD_INPUT_H

#include "scenarios/parse/scenario.h"

/* What was fitted to the traces of --like and --lengths-from. Either may be NULL. */
typedef struct {
    const cJSON *like, *lengths;
} Fitted;

bool workload_document(Arena *arena, const Scenario *scenario, Fitted fitted, cJSON **document,
                       KvsimError *error);

/* Lays --rate, --arrivals and --arrival-cv over an "arrivals" object. */
bool arrivals_apply_options(Arena *arena, const Scenario *scenario, cJSON *arrivals,
                            KvsimError *error);
/* Whether one of those three is set. */
bool arrivals_are_named(const Scenario *scenario);

#endif
