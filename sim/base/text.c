#include "sim/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/vector.h"

enum {
    LONGEST_NAME = 63
};

static char *room_for(Text *text, size_t length)
{
    text->bytes =
        vector_with_room(text->arena, text->bytes, &text->capacity, text->length + length + 1, 1);
    return text->bytes + text->length;
}

void text_add_bytes(Text *text, const char *bytes, size_t length)
{
    char *end = room_for(text, length);
    if (length > 0) {
        memcpy(end, bytes, length);
    }
    end[length] = '\0';
    text->length += length;
}

void text_add_list(Text *text, const char *format, va_list values)
{
    va_list again;
    va_copy(again, values);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) {
        arena_out_of_memory(text->arena);
    }
    vsnprintf(room_for(text, (size_t)length), (size_t)length + 1, format, values);
    text->length += (size_t)length;
}

void text_add(Text *text, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    text_add_list(text, format, values);
    va_end(values);
}

char *text_copy(Arena *arena, const char *bytes, size_t length)
{
    Text text = {.arena = arena};
    text_add_bytes(&text, bytes, length);
    return text.bytes;
}

char *text_format(Arena *arena, const char *format, ...)
{
    Text text = {.arena = arena};
    va_list values;
    va_start(values, format);
    text_add_list(&text, format, values);
    va_end(values);
    return text.bytes;
}

char **text_split(Arena *arena, const char *string, char separator, size_t *count)
{
    VECTOR(char *) pieces = {0};
    char *rest = text_copy(arena, string, strlen(string));
    while (rest != NULL) {
        VECTOR_PUSH(arena, &pieces, rest);
        rest = strchr(rest, separator);
        if (rest != NULL) {
            *rest++ = '\0';
        }
    }
    *count = pieces.count;
    return pieces.items;
}

static int folded(char letter)
{
    return letter == '_' || letter == ' ' ? '-' : tolower((unsigned char)letter);
}

/* Letters added, dropped, replaced or swapped, blind to case and to the kind of separator. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int fewest = (int)MAX(i, j);
            if (i > 0 && j > 0) {
                fewest = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                fewest = MIN(fewest, edits[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1])));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                fewest = MIN(fewest, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = (uint8_t)fewest;
        }
    }
    return edits[a_length][b_length];
}

void nearest_offer(Nearest *nearest, const char *name)
{
    const size_t typed_length = strnlen(nearest->typed, LONGEST_NAME);
    const size_t name_length = strnlen(name, LONGEST_NAME);
    const size_t distance = edit_distance(nearest->typed, typed_length, name, name_length);
    const bool close = distance <= MAX(typed_length, name_length) / 2 ||
                       (typed_length >= 3 && strstr(name, nearest->typed) != NULL);
    if (close && (nearest->name == NULL || distance < nearest->distance)) {
        nearest->name = name;
        nearest->distance = distance;
    }
}
