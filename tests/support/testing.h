/* cmocka, and what most tests need beside it. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sim/base/arena.h"

/* A failed assertion does not return. Saying so spares the static analyzer impossible paths. */
#ifdef __clang_analyzer__
#include <stdlib.h>
#undef assert_true
#undef assert_false
#undef assert_non_null
#undef fail_msg
#undef skip
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_false(condition) ((condition) ? abort() : (void)0)
#define assert_non_null(pointer) ((pointer) != NULL ? (void)0 : abort())
#define fail_msg(...) (print_error(__VA_ARGS__), abort())
#define skip() abort()
#endif

/* A test whose `*state` is an arena that is destroyed after it. */
#define ARENA_TEST(test) cmocka_unit_test_setup_teardown(test, arena_setup, arena_teardown)
int arena_setup(void **state);
int arena_teardown(void **state);

#define assert_near(actual, expected, tolerance)                                                   \
    check_near((double)(actual), (double)(expected), tolerance, #actual, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
/* Fails with the error's message. */
#define assert_ok(call, error)                                                                     \
    do {                                                                                           \
        if (!(call)) {                                                                             \
            fail_msg("%s", (error)->message);                                                      \
        }                                                                                          \
    } while (0)

void check_near(double actual, double expected, double tolerance, const char *name,
                const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

#define CSV_HEADER "arrival_s,prompt_tokens,output_tokens\n"

/* A copy with " for each ', so that a test's JSON needs no escapes. */
const char *with_quotes(Arena *arena, const char *text);

/* The path of a file under ../shared/data. Skips the test if it is absent. */
const char *shared_data(Arena *arena, const char *name);

/* A path in a temporary folder that goes with the arena; and the same, holding `content`. */
const char *temporary_path(Arena *arena, const char *name);
const char *temporary_file(Arena *arena, const char *name, const char *content);
char *read_whole_file(Arena *arena, const char *path);

#endif
