#include "sim/base/json.h"

#include <errno.h>
#include <string.h>

static void delete_document(void *document)
{
    cJSON_Delete(document);
}

static bool fail_at(const char *name, const char *text, const char *place, KvsimError *error)
{
    size_t line = 1;
    const char *line_start = text;
    for (const char *at = text; at < place; at++) {
        if (*at == '\n') {
            line++;
            line_start = at + 1;
        }
    }
    return FAIL(error,
                "%s: line %zu, column %zu: not valid JSON; look for a missing or extra comma, "
                "quote or bracket",
                name, line, (size_t)(place - line_start) + 1);
}

bool json_parse(Arena *arena, const char *name, const char *text, size_t length, cJSON **document,
                KvsimError *error)
{
    const char *end = text;
    errno = 0;
    cJSON *parsed = cJSON_ParseWithLengthOpts(text, length, &end, false);
    if (parsed == NULL && errno != ENOMEM) {
        return fail_at(name, text, end, error);
    }
    *document = arena_defer(arena, delete_document, parsed);
    while (end < text + length && *end != '\0' && strchr(" \t\r\n", *end) != NULL) {
        end++;
    }
    return end == text + length || fail_at(name, text, end, error);
}

cJSON *json_object(Arena *arena)
{
    return arena_defer(arena, delete_document, cJSON_CreateObject());
}

cJSON *json_attach(Arena *arena, cJSON *parent, const char *key, cJSON *item)
{
    if (item == NULL || !(key != NULL ? cJSON_AddItemToObject(parent, key, item)
                                      : cJSON_AddItemToArray(parent, item))) {
        cJSON_Delete(item);
        arena_out_of_memory(arena);
    }
    return item;
}

cJSON *json_add_object(Arena *arena, cJSON *parent, const char *key)
{
    return json_attach(arena, parent, key, cJSON_CreateObject());
}

cJSON *json_add_array(Arena *arena, cJSON *parent, const char *key)
{
    return json_attach(arena, parent, key, cJSON_CreateArray());
}

cJSON *json_add_copy(Arena *arena, cJSON *parent, const char *key, const cJSON *value)
{
    return json_attach(arena, parent, key,
                       value != NULL ? cJSON_Duplicate(value, true) : cJSON_CreateNull());
}

void json_add_number(Arena *arena, cJSON *parent, const char *key, double value)
{
    /* cJSON converts every number to an int as well, which is undefined for NaN. */
    json_attach(arena, parent, key,
                __builtin_isfinite(value) ? cJSON_CreateNumber(value) : cJSON_CreateNull());
}

void json_add_integer(Arena *arena, cJSON *parent, const char *key, int64_t value)
{
    json_add_number(arena, parent, key, (double)value);
}

void json_add_string(Arena *arena, cJSON *parent, const char *key, const char *value)
{
    json_attach(arena, parent, key, value != NULL ? cJSON_CreateString(value) : cJSON_CreateNull());
}

void json_add_bool(Arena *arena, cJSON *parent, const char *key, bool value)
{
    json_attach(arena, parent, key, cJSON_CreateBool(value));
}

static const cJSON *member(const cJSON *object, const char *key, size_t length)
{
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item != NULL;
         item = item->next) {
        if (strncmp(item->string, key, length) == 0 && item->string[length] == '\0') {
            return item;
        }
    }
    return NULL;
}

const cJSON *json_at(const cJSON *object, const char *path)
{
    for (;;) {
        const size_t length = strcspn(path, ".");
        const cJSON *found = member(object, path, length);
        if (path[length] == '\0') {
            return found;
        }
        if (found == NULL) {
            return member(object, path, strlen(path));
        }
        object = found;
        path += length + 1;
    }
}

double json_number_at(const cJSON *object, const char *path, double default_value)
{
    const cJSON *item = json_at(object, path);
    return item != NULL && cJSON_IsNumber(item) ? item->valuedouble : default_value;
}

const char *json_string_at(const cJSON *object, const char *path, const char *default_value)
{
    const cJSON *item = json_at(object, path);
    return item != NULL && cJSON_IsString(item) ? item->valuestring : default_value;
}

const char *json_print(Arena *arena, const cJSON *document, bool indented)
{
    return arena_defer(arena, cJSON_free,
                       indented ? cJSON_Print(document) : cJSON_PrintUnformatted(document));
}

const char *json_as_typed(Arena *arena, const cJSON *value)
{
    return cJSON_IsString(value) ? value->valuestring : json_print(arena, value, false);
}
