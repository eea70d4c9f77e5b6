#include "scenarios/parse/json_list.h"

#include <string.h>

typedef struct {
    Arena *arena;
    const char *at, *end;
    const JsonList *list;
} ListParser;

/* Passes white space, and then the character if it comes next. */
static bool take(ListParser *parser, char character)
{
    parser->at += strspn(parser->at, " \t\r\n");
    const bool is_next = *parser->at == character;
    parser->at += is_next;
    return is_next;
}

/* Appends the next value to `parent`. NULL if there is no valid one. */
static cJSON *take_value(ListParser *parser, cJSON *parent, const char *key)
{
    cJSON *value = cJSON_ParseWithLengthOpts(parser->at, (size_t)(parser->end - parser->at),
                                             &parser->at, false);
    return value != NULL ? json_attach(parser->arena, parent, key, value) : NULL;
}

static bool take_items(ListParser *parser, cJSON *items)
{
    if (take(parser, ']')) {
        return true;
    }
    do {
        cJSON *item = take_value(parser, items, NULL);
        if (item == NULL) {
            return false;
        }
        if (parser->list->shrink == NULL) {
            cJSON_DeleteItemFromArray(items, 0);
        } else {
            Arena *scratch = arena_child(parser->arena);
            parser->list->shrink(scratch, item);
            arena_destroy(scratch);
        }
    } while (take(parser, ','));
    return take(parser, ']');
}

bool json_list_parse(Arena *arena, const char *text, size_t length, const JsonList *list,
                     cJSON **document)
{
    ListParser parser = {arena, text, text + length, list};
    cJSON *keys = json_add_array(arena, json_object(arena), "keys");
    *document = json_object(arena);
    if (!take(&parser, '{')) {
        return false;
    }
    do {
        const char *key = cJSON_GetStringValue(take_value(&parser, keys, NULL));
        if (key == NULL || !take(&parser, ':')) {
            return false;
        }
        const bool taken = strcmp(key, list->key) == 0 && take(&parser, '[')
                               ? take_items(&parser, json_add_array(arena, *document, key))
                               : take_value(&parser, *document, key) != NULL;
        if (!taken) {
            return false;
        }
    } while (take(&parser, ','));
    return take(&parser, '}') && parser.at + strspn(parser.at, " \t\r\n") == parser.end;
}
