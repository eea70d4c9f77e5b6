/* Checked reading of the objects in a workload file. Messages name a value by its whole path, such
 * as "tenants[1].arrivals.rate". */
#ifndef TRACES_GENERATOR_KEYS_H
#define TRACES_GENERATOR_KEYS_H

#include "sim/base/json.h"

/* A value and the way to it. `json` is NULL where the key is absent or null. */
typedef struct {
    Arena *arena;
    const cJSON *json;
    const char *path; /* empty at the top */
    KvsimError *error;
} Key;

Key key_member(Key object, const char *name);
Key key_item(Key array, const cJSON *item, size_t index);

/* Fills the error with the key's path and the complaint. */
void key_complain(Key key, const char *format, ...) PRINTF_LIKE(2, 3);
#define KEY_FAIL(key, ...) (key_complain(key, __VA_ARGS__), false)

/* It must be an object whose keys are among `names`, between spaces, and appear once. */
bool key_object(Key key, const char *names);
/* It must be an array of 1 to `max` items. */
bool key_array(Key key, size_t max, size_t *count);
/* The object must have the member. */
bool key_needs(Key object, const char *name);

/* These read an object's member, and leave the value as it is if there is none. */
bool key_number(Key object, const char *name, double min, double max, double *value);
bool key_integer(Key object, const char *name, int64_t min, int64_t max, int64_t *value);
bool key_bool(Key object, const char *name, bool *value);
bool key_text(Key object, const char *name, const char **value);
/* Gives the place of its text among `words`, between spaces. */
bool key_choice(Key object, const char *name, const char *words, int *place);

/* Reads the key itself. */
bool key_as_number(Key key, double min, double max, double *value);

#endif
