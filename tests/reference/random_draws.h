/* Draws for random trials. Each stands in a statement of its own, as C leaves the order within an
 * initializer open, and never inside MIN() or MAX(). */
#ifndef TESTS_REFERENCE_RANDOM_DRAWS_H
#define TESTS_REFERENCE_RANDOM_DRAWS_H

#include "sim/base/numbers.h"
#include "sim/base/random.h"

static inline int32_t between(gsl_rng *random, int32_t min, int32_t max)
{
    return min + (int32_t)gsl_rng_uniform_int(random, (unsigned long)(max - min) + 1);
}

static inline bool chance(gsl_rng *random, double share)
{
    return gsl_rng_uniform(random) < share;
}

/* A value in the range, or else 0, which turns most settings off. */
static inline int32_t sometimes(gsl_rng *random, double share, int32_t min, int32_t max)
{
    return chance(random, share) ? between(random, min, max) : 0;
}

#endif
