/* What every fuzz target has. A target defines fuzz_one(), and states its invariants by REQUIRE. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "sim/base/text.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* `text` is a copy of the input, with a NUL after it. */
static void fuzz_one(Arena *arena, char *text, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Arena *arena = arena_create();
    REQUIRE(arena != NULL);
    fuzz_one(arena, text_copy(arena, (const char *)bytes, length), length);
    arena_destroy(arena);
    return 0;
}

#endif
