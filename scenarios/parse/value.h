/* One option's value, between text, JSON and its checked form. For scenario.c. Messages leave the
 * option's name to the caller. */
#ifndef SCENARIOS_PARSE_VALUE_H
#define SCENARIOS_PARSE_VALUE_H

#include "scenarios/parse/scenario.h"

typedef VECTOR(OptionValue) OptionValues;

/* These add to `values`. Paths are relative to `folder`. */
bool values_from_text(Arena *arena, const Option *option, const char *text, const char *folder,
                      OptionValues *values, KvsimError *error);
bool values_from_json(Arena *arena, const Option *option, const cJSON *json, const char *folder,
                      OptionValues *values, KvsimError *error);

void values_to_json(Arena *arena, const Option *option, const OptionValues *values, cJSON *parent,
                    const char *key);
bool values_equal(const Option *option, const OptionValues *a, const OptionValues *b);

#endif
