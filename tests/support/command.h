/* Runs the program that $KVSIM names, as a user would. */
#ifndef TESTS_SUPPORT_COMMAND_H
#define TESTS_SUPPORT_COMMAND_H

#include <math.h>

#include "sim/base/json.h"
#include "tests/support/testing.h"

typedef struct {
    int status; /* the exit code, or 128 + a signal */
    const char *out, *err;
    const cJSON *json; /* NULL unless standard output is a JSON document */
} Ran;

/* The arguments go through the shell, so quote as there; redirections and pipes work. A sanitizer's
 * report fails the test. */
Ran command_run(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
Ran command_run_with_input(Arena *arena, const char *input, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* A whole shell script, in which "$KVSIM" is the program's absolute path. */
Ran command_shell(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds --json, and fails the test unless the program exits 0 with a document. */
const cJSON *command_json(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
/* Fails the test unless the program exits 2, prints no result, and its message has `part`. */
void command_refused(Arena *arena, const char *part, const char *format, ...) PRINTF_LIKE(3, 4);

/* NaN if it is absent, so that an assertion on it fails. */
static inline double figure_at(const cJSON *object, const char *path)
{
    return json_number_at(object, path, NAN);
}

static inline const cJSON *item_at(const cJSON *object, const char *path, int index)
{
    return cJSON_GetArrayItem(json_at(object, path), index);
}

/* Of a result of `kvsim run`. */
static inline const cJSON *first_run(const cJSON *result)
{
    return item_at(result, "runs", 0);
}

#endif
