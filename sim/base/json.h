/* cJSON documents that an arena owns, built without a failure branch at every call.
 * Never cJSON_Delete() them. In the json_add family, a NULL key appends to an array. */
#ifndef SIM_BASE_JSON_H
#define SIM_BASE_JSON_H

#include <cjson/cJSON.h>

#include "sim/base/arena.h"

/* Parses one whole document, after any byte order mark. `name` is for the message, which gives the
 * line and column and never the text. */
bool json_parse(Arena *arena, const char *name, const char *text, size_t length, cJSON **document,
                KvsimError *error);

/* A new document. */
NEVER_NULL cJSON *json_object(Arena *arena);

/* Takes over an item that cJSON has just made, or failed to for want of memory. */
NEVER_NULL cJSON *json_attach(Arena *arena, cJSON *parent, const char *key, cJSON *item);
NEVER_NULL cJSON *json_add_object(Arena *arena, cJSON *parent, const char *key);
NEVER_NULL cJSON *json_add_array(Arena *arena, cJSON *parent, const char *key);
NEVER_NULL cJSON *json_add_copy(Arena *arena, cJSON *parent, const char *key, const cJSON *value);
/* A number that is not finite prints as null. */
void json_add_number(Arena *arena, cJSON *parent, const char *key, double value);
void json_add_integer(Arena *arena, cJSON *parent, const char *key, int64_t value);
/* A NULL string is added as null. */
void json_add_string(Arena *arena, cJSON *parent, const char *key, const char *value);
void json_add_bool(Arena *arena, cJSON *parent, const char *key, bool value);

/* Reading by a dotted path such as "ttft_s.p95", whose last key may have dots of its own. What is
 * absent or of another type gives NULL, or the default. */
const cJSON *json_at(const cJSON *object, const char *path);
double json_number_at(const cJSON *object, const char *path, double default_value);
const char *json_string_at(const cJSON *object, const char *path, const char *default_value);

NEVER_NULL const char *json_print(Arena *arena, const cJSON *document, bool indented);
/* As a user would type it: a string without its quotes, and anything else as JSON. */
NEVER_NULL const char *json_as_typed(Arena *arena, const cJSON *value);

#endif
