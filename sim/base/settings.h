/* The grammar that policies and routers share: NAME:key=value:key=value. */
#ifndef SIM_BASE_SETTINGS_H
#define SIM_BASE_SETTINGS_H

#include "sim/base/arena.h"
#include "sim/policy.h"

typedef struct {
    const char *key, *value;
} KeyValue;

typedef struct {
    const KeyValue *items;
    size_t count;
} KeyValues;

/* What comes before the first colon. */
NEVER_NULL const char *settings_name(Arena *arena, const char *text);
/* What comes after it. Refuses a setting with no value, and a key that is set twice. */
bool settings_split(Arena *arena, const char *text, KeyValues *settings, KvsimError *error);
/* Whether a name could be written before the settings, and in a list. */
bool settings_name_is_valid(const char *name);

/* A list of parameters ends with a NULL name, and may itself be NULL. */
NEVER_NULL double *parameter_defaults(Arena *arena, const KvsimParameter *parameters);
bool parameter_read(Arena *arena, const KvsimParameter *parameter, const char *text, double *value,
                    KvsimError *error);

#endif
