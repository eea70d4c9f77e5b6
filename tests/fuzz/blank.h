/* For the targets that fill a scenario. */
#ifndef TESTS_FUZZ_BLANK_H
#define TESTS_FUZZ_BLANK_H

#include <string.h>

#include "scenarios/parse/scenario.h"
#include "tests/fuzz/fuzz.h"

/* Options may name files. These stay in a folder that does not exist. */
static const char NOWHERE[] = "/nonexistent";

static bool names_no_path(const char *text)
{
    return strpbrk(text, "/\\~") == NULL && strstr(text, "..") == NULL;
}

/* Selecting the options takes far longer than any parser, so it is done once. */
static Scenario *blank_scenario(Arena *arena)
{
    static Scenario *blank;
    if (blank == NULL) {
        Arena *lasting = arena_create();
        REQUIRE(lasting != NULL);
        blank = scenario_create(lasting, "replay *");
    }
    return scenario_copy(arena, blank);
}

#endif
