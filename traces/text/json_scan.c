#include "traces/text/json_scan.h"

#include <string.h>

#include "sim/base/numbers.h"

/* Each scan_ function returns what follows its part of the text, or NULL. What is inside a list is
 * checked but not `kept`. */
static const char *scan_value(JsonScanner *scanner, const char *at, Value *value, int depth,
                              bool kept);

static const char *fail(JsonScanner *scanner, const char *at, const char *problem)
{
    scanner->stop = at;
    scanner->problem = at == scanner->end ? "it is cut off" : problem;
    return NULL;
}

static inline const char *skip_space(JsonScanner *scanner, const char *at)
{
    for (; (unsigned char)*at <= ' '; at++) {
        if (*at == '\n' || *at == '\r') {
            scanner->lines += *at == '\n' || at[1] != '\n';
        } else if (*at != ' ' && *at != '\t') {
            break;
        }
    }
    return at;
}

static inline const char *scan_string(JsonScanner *scanner, const char *at, bool *escaped)
{
    for (at++;; at++) {
        while ((unsigned char)*at > '"' && *at != '\\') {
            at++;
        }
        if (*at == '"') {
            return at + 1;
        }
        if (*at == '\\') {
            *escaped = true;
            at++;
        }
        if (at == scanner->end || *at == '\n' || *at == '\r') {
            return fail(scanner, at, "a string is not closed");
        }
    }
}

static const char *scan_word(JsonScanner *scanner, const char *at, Value *value)
{
    static const char *const words[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    const char *start = at;
    while (is_digit(*at) || is_letter(*at) || *at == '.' || *at == '-' || *at == '+') {
        at++;
    }
    value->kind = VALUE_WORD;
    if (is_digit(start[*start == '-'])) {
        return at;
    }
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == (size_t)(at - start) && memcmp(words[i], start, at - start) == 0) {
            value->kind = i == 0 ? VALUE_NULL : VALUE_WORD;
            return at;
        }
    }
    return fail(scanner, at, "a value was expected");
}

/* The fast path for "[1, 2, 3]", which is most of the bytes of a trace with hash ids. It gives up,
 * with NULL, on anything else; 20 digits may overflow, so they are left to the plain path too. */
static const char *scan_plain_ids(JsonScanner *scanner, const char *at)
{
    Ids *ids = &scanner->ids;
    size_t count = ids->count;
    do {
        at += 1 + (at[1] == ' ');
        const char *start = at;
        uint64_t id = 0;
        for (; is_digit(*at); at++) {
            id = id * 10 + (uint64_t)(*at - '0');
        }
        if (at == start || at - start > 19) {
            return NULL;
        }
        if (count == ids->capacity) {
            VECTOR_RESERVE(scanner->arena, ids, count + 1);
        }
        ids->items[count++] = id;
    } while (*at == ',');
    if (*at != ']') {
        return NULL;
    }
    ids->count = count;
    return at + 1;
}

/* Passes the comma after an item. */
static const char *scan_separator(JsonScanner *scanner, const char *at, char closer)
{
    at = skip_space(scanner, at);
    if (*at == ',') {
        return skip_space(scanner, at + 1);
    }
    return *at == closer ? at : fail(scanner, at, "a comma or a closing bracket was expected");
}

static const char *scan_list(JsonScanner *scanner, const char *at, Value *list, int depth,
                             bool kept)
{
    list->kind = VALUE_LIST;
    list->first_id = scanner->ids.count;
    const char *after_ids = scan_plain_ids(scanner, at);
    if (after_ids != NULL) {
        list->ids = &scanner->ids;
        list->id_count = scanner->ids.count - list->first_id;
        scanner->ids.count -= kept ? 0 : list->id_count;
        return after_ids;
    }
    at = skip_space(scanner, at + 1);
    while (at != NULL && *at != ']') {
        Value item = {0};
        at = scan_value(scanner, at, &item, depth + 1, false);
        at = at != NULL ? scan_separator(scanner, at, ']') : NULL;
    }
    return at != NULL ? at + 1 : NULL;
}

static const char *scan_member(JsonScanner *scanner, const char *at, Value *member, int depth,
                               bool kept)
{
    if (*at != '"') {
        return fail(scanner, at, "a key in double quotes was expected");
    }
    member->key = at + 1;
    at = scan_string(scanner, at, &member->key_escaped);
    if (at == NULL) {
        return NULL;
    }
    member->key_length = (size_t)(at - 1 - member->key);
    at = skip_space(scanner, at);
    if (*at != ':') {
        return fail(scanner, at, "a colon was expected");
    }
    return scan_value(scanner, skip_space(scanner, at + 1), member, depth + 1, kept);
}

static const char *scan_object(JsonScanner *scanner, const char *at, Value *object, int depth,
                               bool kept)
{
    const size_t first = scanner->values.count;
    object->kind = VALUE_OBJECT;
    at = skip_space(scanner, at + 1);
    for (size_t members = 0; at != NULL && *at != '}'; members++) {
        const size_t place = scanner->values.count;
        if (place > JSON_MAX_MEMBERS) {
            return fail(scanner, at, "it has more than the limit of a million keys");
        }
        Value member = {0};
        scanner->values.count++;
        at = scan_member(scanner, at, &member, depth, kept);
        if (kept) {
            VECTOR_RESERVE(scanner->arena, &scanner->values, scanner->values.count);
            scanner->values.items[place] = member;
        }
        at = at != NULL ? scan_separator(scanner, at, '}') : NULL;
    }
    object->descendants = scanner->values.count - first;
    return at != NULL ? at + 1 : NULL;
}

static const char *scan_value(JsonScanner *scanner, const char *at, Value *value, int depth,
                              bool kept)
{
    const bool quoted = *at == '"';
    const size_t members_before = scanner->values.count;
    value->text = at + quoted;
    if (quoted) {
        value->kind = VALUE_STRING;
        at = scan_string(scanner, at, &value->escaped);
    } else if (*at != '[' && *at != '{') {
        at = scan_word(scanner, at, value);
    } else if (depth == JSON_MAX_DEPTH) {
        return fail(scanner, at, "it is nested deeper than the limit of 128");
    } else {
        at = (*at == '[' ? scan_list : scan_object)(scanner, at, value, depth, kept);
    }
    if (!kept && depth > 0 && value->key == NULL) {
        scanner->values.count = members_before; /* an item's members count only within it */
    }
    value->length = at != NULL ? (size_t)(at - quoted - value->text) : 0;
    return at;
}

const Value *json_scan(JsonScanner *scanner, const char *text, const char *end)
{
    scanner->values.count = 1;
    scanner->ids.count = 0;
    scanner->lines = 0;
    scanner->end = end;
    Value value = {0};
    const char *stop = scan_value(scanner, text, &value, 0, true);
    if (stop == NULL) {
        return NULL;
    }
    scanner->stop = stop;
    VECTOR_RESERVE(scanner->arena, &scanner->values, 1);
    scanner->values.items[0] = value;
    return scanner->values.items;
}

JsonItems json_items(JsonScanner *scanner, const Value *list)
{
    if (list == NULL || list->kind != VALUE_LIST) {
        return (JsonItems){.scanner = scanner};
    }
    return (JsonItems){scanner, list->text + 1, list->text + list->length - 1};
}

const Value *json_next_item(JsonItems *items)
{
    while (items->at != items->end && (*items->at == ',' || (unsigned char)*items->at <= ' ')) {
        items->at++;
    }
    if (items->at == items->end) {
        return NULL;
    }
    /* The whole list has been checked, so this cannot fail. */
    const Value *item = json_scan(items->scanner, items->at, items->end);
    items->at = items->scanner->stop;
    return item;
}
