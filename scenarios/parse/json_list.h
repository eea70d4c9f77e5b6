/* Parses a JSON object that has one long list, an item at a time. A parsed document takes several
 * times the bytes of its text, so each item is shrunk before the next is parsed. */
#ifndef SCENARIOS_PARSE_JSON_LIST_H
#define SCENARIOS_PARSE_JSON_LIST_H

#include "sim/base/json.h"

typedef struct {
    const char *key;
    /* Changes an item in place. With NULL, the list is left empty. */
    void (*shrink)(Arena *scratch, cJSON *item);
} JsonList;

/* `text` ends in a NUL. False if it is not one valid object; json_parse() then says why. */
bool json_list_parse(Arena *arena, const char *text, size_t length, const JsonList *list,
                     cJSON **document);

#endif
