#include "scenarios/import/python_repr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"

enum {
    MAX_DEPTH = 4,
    MAX_MEMBERS = 2000
};

/* The first of `stops` outside quotes and brackets; or an unmatched bracket, or the end. */
static const char *find_outside(const char *at, const char *end, const char *stops)
{
    int depth = 0;
    for (char quote = '\0'; at < end; at++) {
        if (quote != '\0') {
            at += *at == '\\' && at + 1 < end;
            quote = (char)(*at == quote && at[-1] != '\\' ? '\0' : quote);
        } else if (*at == '\'' || *at == '"') {
            quote = *at;
        } else if (strchr("([{<", *at) != NULL) {
            depth++;
        } else if ((strchr(")]}>", *at) != NULL && depth-- == 0) ||
                   (depth == 0 && strchr(stops, *at) != NULL)) {
            break;
        }
    }
    return at;
}

static const char *unquoted(Arena *arena, const char *text)
{
    const size_t length = strlen(text);
    const bool quoted =
        length >= 2 && strchr("'\"", text[0]) != NULL && text[length - 1] == text[0];
    return quoted ? text_copy(arena, text + 1, length - 2) : text;
}

static void add_members(Arena *arena, cJSON *parent, const char *at, int depth);

static void add_value(Arena *arena, cJSON *parent, const char *key, const char *text, int depth)
{
    const char *bracket = strchr("'\"<", text[0]) == NULL ? strpbrk(text, "([{") : NULL;
    char *end = NULL;
    const double number = strtod(text, &end);
    if (bracket != NULL && depth < MAX_DEPTH) {
        add_members(arena, (*bracket == '[' ? json_add_array : json_add_object)(arena, parent, key),
                    bracket + 1, depth + 1);
    } else if (words_include("True False", ' ', text)) {
        json_add_bool(arena, parent, key, text[0] == 'T');
    } else if (end != text && *end == '\0' && isfinite(number)) {
        json_add_number(arena, parent, key, number);
    } else if (bracket == NULL && text[0] != '\0' && strcmp(text, "None") != 0) {
        json_add_string(arena, parent, key, unquoted(arena, text));
    }
}

static void add_members(Arena *arena, cJSON *parent, const char *at, int depth)
{
    const char *const end = at + strlen(at);
    for (int count = 0; count < MAX_MEMBERS; count++) {
        const char *stop = find_outside(at, end, ",");
        const char *mark = find_outside(at, stop, ":=");
        if (cJSON_IsArray(parent)) {
            add_value(arena, parent, NULL, trimmed_copy(arena, at, stop), depth);
        } else if (mark < stop) {
            add_value(arena, parent, unquoted(arena, trimmed_copy(arena, at, mark)),
                      trimmed_copy(arena, mark + 1, stop), depth);
        }
        if (*stop != ',') {
            return;
        }
        at = stop + 1;
    }
}

cJSON *python_repr_members(Arena *arena, const char *text)
{
    cJSON *members = json_object(arena);
    add_members(arena, members, text, 0);
    return members;
}
