#include "models/fields.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fields_fail(Fields *fields, const char *format, ...)
{
    if (fields->failed) {
        return;
    }
    char message[sizeof fields->error->message];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    error_set(fields->error, KVSIM_BAD_INPUT, "%s", message);
    fields->failed = true;
}

static int first_key_length(const char *keys)
{
    return (int)strcspn(keys, " ");
}

static const char *later_keys(const char *keys)
{
    keys += first_key_length(keys);
    return keys + (*keys == ' ');
}

static bool is_first_key(const char *keys, const char *name)
{
    const size_t length = (size_t)first_key_length(keys);
    return name != NULL && strncmp(name, keys, length) == 0 && name[length] == '\0';
}

/* The last of a repeated key wins, as it does in Python. */
const cJSON *field_value(const Fields *fields, const char *key)
{
    const cJSON *found = NULL;
    const cJSON *item = NULL;
    size_t position = 0;
    cJSON_ArrayForEach (item, fields->object) {
        if (is_first_key(key, item->string)) {
            found = item;
            if (fields->was_read != NULL) {
                fields->was_read[position] = true;
            }
        }
        position++;
    }
    return cJSON_IsNull(found) ? NULL : found;
}

const cJSON *field_any(const Fields *fields, const char *keys)
{
    const cJSON *first = NULL;
    for (; *keys != '\0'; keys = later_keys(keys)) {
        const cJSON *value = field_value(fields, keys);
        first = first != NULL ? first : value;
    }
    return first;
}

bool field_is_set(const cJSON *value)
{
    if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
        return value->child != NULL;
    }
    return cJSON_IsTrue(value) || cJSON_IsString(value) ||
           (cJSON_IsNumber(value) && value->valuedouble != 0);
}

static const char *quotes_hint(const cJSON *value)
{
    const char *text = cJSON_GetStringValue(value);
    return text != NULL && text[0] != '\0' ? ", with no quotes" : "";
}

static int64_t whole_number(Fields *fields, const cJSON *value, int64_t min, int64_t max)
{
    const double number = cJSON_GetNumberValue(value);
    if (number >= (double)min && number <= (double)max && number == floor(number)) {
        return (int64_t)number;
    }
    fields_fail(fields, "\"%s\" must be a whole number from %lld to %lld%s", value->string,
                (long long)min, (long long)max, quotes_hint(value));
    return 1;
}

int64_t field_count(Fields *fields, const char *keys, int64_t max)
{
    const cJSON *value = field_any(fields, keys);
    if (value == NULL) {
        fields_fail(fields, "\"%.*s\" is missing; add it", first_key_length(keys), keys);
        return 1;
    }
    return whole_number(fields, value, 1, max);
}

int64_t field_count_or(Fields *fields, const char *keys, int64_t max, int64_t default_value)
{
    const cJSON *value = field_any(fields, keys);
    const int64_t count = value != NULL ? whole_number(fields, value, 0, max) : 0;
    return count > 0 ? count : default_value;
}

double field_number(Fields *fields, const char *key, double min, double max, double default_value)
{
    const cJSON *value = field_value(fields, key);
    if (value == NULL && default_value >= 0) {
        return default_value;
    }
    const double number = cJSON_GetNumberValue(value);
    if (number >= min && number <= max) {
        return number;
    }
    fields_fail(fields, "\"%s\" %s a number from %g to %g%s", key,
                value == NULL ? "is missing; give" : "must be", min, max, quotes_hint(value));
    return 1;
}

bool field_flag(Fields *fields, const char *key, bool default_value)
{
    const cJSON *value = field_value(fields, key);
    if (value != NULL && !cJSON_IsBool(value)) {
        fields_fail(fields, "\"%s\" must be true or false", key);
    }
    return value != NULL ? cJSON_IsTrue(value) : default_value;
}

const char *field_text(Fields *fields, const char *keys, const char *default_value)
{
    const cJSON *value = field_any(fields, keys);
    if (value != NULL && !cJSON_IsString(value)) {
        fields_fail(fields, "\"%s\" must be a string", value->string);
    }
    return value != NULL && cJSON_IsString(value) ? value->valuestring : default_value;
}

void fields_allow_only(Fields *fields, const char *keys)
{
    if (!cJSON_IsObject(fields->object)) {
        fields_fail(fields, "expected a JSON object with these keys: %s", keys);
        return;
    }
    for (const cJSON *item = fields->object->child; item != NULL && !fields->failed;
         item = item->next) {
        const char *rest = keys;
        while (*rest != '\0' && !is_first_key(rest, item->string)) {
            rest = later_keys(rest);
        }
        if (*rest == '\0') {
            fields_fail(fields, "unknown key \"%.60s\"; the keys are: %s", item->string, keys);
        } else if (cJSON_GetObjectItemCaseSensitive(fields->object, item->string) != item) {
            fields_fail(fields, "\"%s\" is there twice; keep one", item->string);
        }
    }
}
