/* Building strings in an arena, and finding the name that a user meant. */
#ifndef SIM_BASE_TEXT_H
#define SIM_BASE_TEXT_H

#include <stdarg.h>
#include <string.h>

#include "sim/base/arena.h"

/* A growing string: start with `Text text = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    char *bytes; /* NUL-terminated; NULL until something is added */
    size_t length, capacity;
} Text;

void text_add_bytes(Text *text, const char *bytes, size_t length);
void text_add(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_add_list(Text *text, const char *format, va_list values) PRINTF_LIKE(2, 0);

static inline const char *text_string(const Text *text)
{
    return text->bytes != NULL ? text->bytes : "";
}

static inline bool text_starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

static inline bool text_ends_with(const char *string, const char *ending)
{
    const size_t length = strlen(string);
    return length >= strlen(ending) && strcmp(string + length - strlen(ending), ending) == 0;
}

NEVER_NULL char *text_copy(Arena *arena, const char *bytes, size_t length);
NEVER_NULL char *text_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Cuts a copy of the string at each separator. Returns the pieces and sets their count. */
NEVER_NULL char **text_split(Arena *arena, const char *string, char separator, size_t *count);

/* "Did you mean": set `typed`, offer every known name, then read `name`, which stays NULL if none
 * came close. */
typedef struct {
    const char *typed;
    const char *name;
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, const char *name);

#endif
