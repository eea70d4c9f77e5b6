/* Values as results hold them, in the words that a user would type or read. */
#ifndef ANALYSIS_RENDER_VALUES_H
#define ANALYSIS_RENDER_VALUES_H

#include "sim/base/json.h"

/* The value of the option that `key` names. A file is shown by its last name alone. */
NEVER_NULL const char *show_value(Arena *arena, const char *key, const cJSON *value);
/* Every member of an object: "gpu=h200, tensor_parallel_size=2". */
NEVER_NULL const char *show_values(Arena *arena, const cJSON *values);
/* The text with each such key=value in words: "h200, tensor parallelism 2". A flag's value stays.
 */
NEVER_NULL const char *settings_in_words(Arena *arena, const char *text);

/* The number at a path, in full; "-" if there is none. */
NEVER_NULL const char *show_count_at(Arena *arena, const cJSON *object, const char *path);

#endif
