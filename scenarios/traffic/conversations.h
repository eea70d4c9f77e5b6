/* What the options that set the load do to the conversations in the traffic. */
#ifndef SCENARIOS_TRAFFIC_CONVERSATIONS_H
#define SCENARIOS_TRAFFIC_CONVERSATIONS_H

#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"
#include "traces/transforms/pipeline.h"

/* Refuses --sessions without conversations, or beside options that it cannot go with. Warns where
 * --clients or --rate drops the time between a conversation's turns. */
bool conversations_check(Arena *arena, const Scenario *scenario, const Pipeline *pipeline,
                         Notes *notes, KvsimError *error);

#endif
