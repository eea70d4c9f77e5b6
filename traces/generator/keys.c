#include "traces/generator/keys.h"

#include <math.h>
#include <string.h>

#include "sim/base/text.h"

Key key_member(Key object, const char *name)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object.json, name);
    Key key = object;
    key.json = cJSON_IsNull(member) ? NULL : member;
    key.path =
        text_format(object.arena, "%s%s%.60s", object.path, *object.path != '\0' ? "." : "", name);
    return key;
}

Key key_item(Key array, const cJSON *item, size_t index)
{
    Key key = array;
    key.json = item;
    key.path = text_format(array.arena, "%s[%zu]", array.path, index);
    return key;
}

void key_complain(Key key, const char *format, ...)
{
    Text complaint = {.arena = key.arena};
    va_list values;
    va_start(values, format);
    text_add_list(&complaint, format, values);
    va_end(values);
    error_set(key.error, KVSIM_BAD_INPUT, "%s%s%s", key.path, *key.path != '\0' ? ": " : "",
              text_string(&complaint));
}

/* The place of `typed` among the words. If it is none of them, complains and gives -1. */
static int find_word(Key key, const char *typed, const char *words, const char *complaint)
{
    size_t count = 0;
    char **known = text_split(key.arena, words, ' ', &count);
    Nearest nearest = {.typed = typed};
    Text listed = {.arena = key.arena};
    for (size_t i = 0; i < count; i++) {
        if (strcmp(known[i], typed) == 0) {
            return (int)i;
        }
        nearest_offer(&nearest, known[i]);
        text_add(&listed, "%s%s", i > 0 ? ", " : "", known[i]);
    }
    if (nearest.name != NULL) {
        key_complain(key, "%s; did you mean %s?", complaint, nearest.name);
    } else {
        key_complain(key, "%s; here it can be %s", complaint, text_string(&listed));
    }
    return -1;
}

bool key_object(Key key, const char *names)
{
    if (!cJSON_IsObject(key.json)) {
        return KEY_FAIL(key, "must be a JSON object");
    }
    uint64_t seen = 0;
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, key.json) {
        const Key named = key_member(key, member->string);
        const int place = find_word(named, member->string, names, "unknown key");
        if (place < 0) {
            return false;
        }
        if ((seen >> place & 1) != 0) {
            return KEY_FAIL(named, "is given twice");
        }
        seen |= UINT64_C(1) << place;
    }
    return true;
}

bool key_array(Key key, size_t max, size_t *count)
{
    *count = cJSON_IsArray(key.json) ? (size_t)cJSON_GetArraySize(key.json) : 0;
    return (*count >= 1 && *count <= max) ||
           KEY_FAIL(key, "must be an array of 1 to %zu items", max);
}

bool key_needs(Key object, const char *name)
{
    const Key key = key_member(object, name);
    return key.json != NULL || KEY_FAIL(key, "is missing");
}

bool key_as_number(Key key, double min, double max, double *value)
{
    if (!cJSON_IsNumber(key.json)) {
        return KEY_FAIL(key, "must be a number");
    }
    *value = key.json->valuedouble;
    return (*value >= min && *value <= max) ||
           KEY_FAIL(key, "must be from %.15g to %.15g, not %.15g", min, max, *value);
}

bool key_number(Key object, const char *name, double min, double max, double *value)
{
    const Key key = key_member(object, name);
    return key.json == NULL || key_as_number(key, min, max, value);
}

bool key_integer(Key object, const char *name, int64_t min, int64_t max, int64_t *value)
{
    double number = (double)*value;
    if (!key_number(object, name, (double)min, (double)max, &number)) {
        return false;
    }
    *value = (int64_t)number;
    return number == floor(number) || KEY_FAIL(key_member(object, name), "must be a whole number");
}

bool key_bool(Key object, const char *name, bool *value)
{
    const Key key = key_member(object, name);
    if (key.json == NULL) {
        return true;
    }
    *value = cJSON_IsTrue(key.json);
    return cJSON_IsBool(key.json) || KEY_FAIL(key, "must be true or false");
}

bool key_text(Key object, const char *name, const char **value)
{
    const Key key = key_member(object, name);
    if (key.json == NULL) {
        return true;
    }
    *value = cJSON_GetStringValue(key.json);
    return (*value != NULL && **value != '\0') || KEY_FAIL(key, "must be a text, and not empty");
}

bool key_choice(Key object, const char *name, const char *words, int *place)
{
    const char *typed = NULL;
    if (!key_text(object, name, &typed)) {
        return false;
    }
    if (typed != NULL) {
        *place = find_word(key_member(object, name), typed, words,
                           text_format(object.arena, "\"%.60s\" is unknown", typed));
    }
    return *place >= 0;
}
