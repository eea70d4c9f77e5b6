/* The random quantities of a workload: lengths, turn counts and pauses. A distribution never
 * changes once read, so threads may share it. */
#ifndef TRACES_GENERATOR_DISTRIBUTION_H
#define TRACES_GENERATOR_DISTRIBUTION_H

#include "sim/base/random.h"
#include "traces/generator/keys.h"

/* A choice among `count` things by weight. */
typedef struct {
    double *running_sums;
    size_t count;
} Weights;

/* The thing at place k, counted from 1, has weight k^-exponent. */
Weights weights_zipf(Arena *arena, size_t count, double exponent);
size_t weights_draw(const Weights *weights, gsl_rng *random);

typedef enum {
    DISTRIBUTION_FIXED,
    DISTRIBUTION_UNIFORM,
    DISTRIBUTION_EXPONENTIAL,
    DISTRIBUTION_GEOMETRIC,
    DISTRIBUTION_LOGNORMAL,
    DISTRIBUTION_PARETO,
    DISTRIBUTION_RESAMPLED
} DistributionKind;

/* Zeroed, it is always 0. */
typedef struct {
    DistributionKind kind;
    double scale;    /* the fixed value, the mean, or a lognormal's median */
    double shape;    /* a lognormal's sigma, or Pareto's alpha */
    double min, max; /* a draw beyond one of them becomes it */
    const double *values;
    Weights weights; /* of the values */
} Distribution;

/* Reads a number or a distribution's object, whose values must lie from `min` to `max`. Leaves
 * the distribution as it is if the member is absent. */
bool distribution_read(Key object, const char *name, double min, double max,
                       Distribution *distribution);

double distribution_draw(const Distribution *distribution, gsl_rng *random);
/* Rounded to the nearest whole number. */
int32_t distribution_draw_whole(const Distribution *distribution, gsl_rng *random);

#endif
