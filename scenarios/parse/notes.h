/* What a user should know about a result. Results carry both lists; notes are shown with the table,
 * and warnings go to standard error. Each is a whole sentence. Start with `{.arena = arena}`. */
#ifndef SCENARIOS_PARSE_NOTES_H
#define SCENARIOS_PARSE_NOTES_H

#include <stdarg.h>

#include "sim/base/json.h"
#include "sim/base/vector.h"

typedef VECTOR(const char *) Sentences;

/* Adds a sentence, unless it is there already. */
void sentences_add(Arena *arena, Sentences *sentences, const char *format, va_list values)
    PRINTF_LIKE(3, 0);
void sentences_to_json(Arena *arena, cJSON *result, const char *key, const Sentences *sentences);

typedef struct {
    Arena *arena;
    Sentences notes, warnings;
} Notes;

/* A sentence that is already there is not added again. */
void notes_add(Notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);
void notes_warn(Notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);
void notes_merge(Notes *notes, const Notes *more);

/* Adds "notes" and "warnings". */
void notes_to_json(Arena *arena, const Notes *notes, cJSON *result);

#endif
