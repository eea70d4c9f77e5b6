/* What a study's result hands on when it is given to another command as the scenario: the keys in
 * its "settled", which win over its "config". There, null unsets an option. */
#ifndef SCENARIOS_PARSE_SETTLED_H
#define SCENARIOS_PARSE_SETTLED_H

#include "scenarios/parse/scenario.h"

/* The command that made the result takes none of them, so that it gives the same result again. */
bool settled_take(Arena *arena, Scenario *scenario, const cJSON *result, const char *folder,
                  KvsimError *error);

/* For `capacity` on a result of its own: a search for something else starts from the deployment
 * that the first one found. Call it once the flags are in, which still win. */
bool settled_take_for_new_question(Arena *arena, Scenario *scenario, KvsimError *error);

#endif
