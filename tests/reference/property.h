/* Checking a property over seeded trials, and shrinking a trial that breaks it. */
#ifndef TESTS_REFERENCE_PROPERTY_H
#define TESTS_REFERENCE_PROPERTY_H

#include "tests/reference/trial.h"

/* Says what is wrong, or returns NULL. */
typedef const char *PropertyCheck(Arena *arena, const Trial *trial, void *context);

typedef struct {
    /* Adjusts a random trial before it is checked. May be NULL. */
    void (*prepare)(Arena *arena, Trial *trial, void *context);
    PropertyCheck *check;
    void *context;
} Property;

/* In a check: returns the condition's text if it is false. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            return "it is false that " #condition;                                                 \
        }                                                                                          \
    } while (0)

/* Fails the test with the smallest trial that it can find. The environment's KVSIM_TRIALS and
 * KVSIM_FIRST_SEED, if set, replace `trials` and the first seed, 1. */
void property_holds(Arena *arena, Property property, int64_t trials);
/* For a corner that few seeds reach. */
void property_holds_for_seed(Arena *arena, Property property, int64_t seed);

#endif
