/* The dictionaries and objects that Python prints into a log. */
#ifndef SCENARIOS_IMPORT_PYTHON_REPR_H
#define SCENARIOS_IMPORT_PYTHON_REPR_H

#include "sim/base/json.h"

/* Reads `'key': value, ...` or `key=value, ...` up to an unmatched bracket or the end, as an
 * object. A nested object, such as Config(a=1), becomes one without its None members. */
NEVER_NULL cJSON *python_repr_members(Arena *arena, const char *text);

#endif
