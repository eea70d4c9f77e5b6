/* Reads the numbers of a JSON object with no failure branch at each one. The first bad field fills
 * the error and sets `failed`; reads then give a harmless 1. A null counts as absent. */
#ifndef MODELS_FIELDS_H
#define MODELS_FIELDS_H

#include "sim/base/json.h"

typedef struct {
    const cJSON *object;
    KvsimError *error;
    bool failed;
    bool *was_read; /* or NULL; set for each of the object's keys that is looked up, by position */
} Fields;

void fields_fail(Fields *fields, const char *format, ...) PRINTF_LIKE(2, 3);

static inline Fields fields_of(const cJSON *object, KvsimError *error)
{
    return (Fields){.object = object, .error = error};
}

/* NULL if it is absent. */
const cJSON *field_value(const Fields *fields, const char *key);
/* The first of the keys, between spaces, that is present; otherwise NULL. */
const cJSON *field_any(const Fields *fields, const char *keys);
/* False for null, false, 0, and an empty list or object. */
bool field_is_set(const cJSON *value);

/* A whole number from 1 to `max` that must be there, under any of the keys. */
int64_t field_count(Fields *fields, const char *keys, int64_t max);
/* One from 0 to `max`. Absent or 0, it is the default. */
int64_t field_count_or(Fields *fields, const char *keys, int64_t max, int64_t default_value);
/* The default of a number that must be there. Any other is 0 or above. */
#define REQUIRED_NUMBER (-1.0)
double field_number(Fields *fields, const char *key, double min, double max, double default_value);
bool field_flag(Fields *fields, const char *key, bool default_value);
const char *field_text(Fields *fields, const char *keys, const char *default_value);

/* For kvsim's own formats: fails on a key that is not among `keys`, or that is there twice. */
void fields_allow_only(Fields *fields, const char *keys);

#endif
