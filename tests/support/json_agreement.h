/* Whether the row scanner and cJSON read a text alike. In a header, as the fuzzer uses it too. */
#ifndef TESTS_SUPPORT_JSON_AGREEMENT_H
#define TESTS_SUPPORT_JSON_AGREEMENT_H

#include <stdlib.h>
#include <string.h>

#include "sim/base/json.h"
#include "traces/text/json_scan.h"

static inline bool json_agrees(Arena *arena, const Value *value, const cJSON *expected);

static inline bool json_text_agrees(Arena *arena, const Value *value, const char *expected)
{
    Text text = {.arena = arena};
    value_unescape(value, &text);
    return strcmp(text.bytes, expected) == 0;
}

static inline bool json_list_agrees(Arena *arena, const Value *list, const cJSON *expected)
{
    JsonScanner scanner = {.arena = arena};
    JsonItems items = json_items(&scanner, list);
    size_t count = 0;
    for (const cJSON *child = expected->child; child != NULL; child = child->next, count++) {
        const Value *item = json_next_item(&items);
        if (item == NULL || !json_agrees(arena, item, child) ||
            (list->ids != NULL &&
             (double)list->ids->items[list->first_id + count] != child->valuedouble)) {
            return false;
        }
    }
    return json_next_item(&items) == NULL && (list->ids == NULL || list->id_count == count);
}

static inline bool json_object_agrees(Arena *arena, const Value *object, const cJSON *expected)
{
    const cJSON *child = expected->child;
    FOR_EACH_MEMBER (member, object) {
        const Value key = value_key(member);
        if (child == NULL || !json_text_agrees(arena, &key, child->string) ||
            !json_agrees(arena, member, child)) {
            return false;
        }
        child = child->next;
    }
    return child == NULL;
}

static inline bool json_agrees(Arena *arena, const Value *value, const cJSON *expected)
{
    switch (value->kind) {
    case VALUE_NULL:
        return cJSON_IsNull(expected);
    case VALUE_WORD:
        return cJSON_IsNumber(expected)
                   ? strtod(text_copy(arena, value->text, value->length), NULL) ==
                         expected->valuedouble
                   : cJSON_IsBool(expected) &&
                         value_is(value, cJSON_IsTrue(expected) ? "true" : "false");
    case VALUE_LIST:
        return cJSON_IsArray(expected) && json_list_agrees(arena, value, expected);
    case VALUE_OBJECT:
        return cJSON_IsObject(expected) && json_object_agrees(arena, value, expected);
    default:
        return cJSON_IsString(expected) && json_text_agrees(arena, value, expected->valuestring);
    }
}

#endif
