/* Nonlinear least squares with priors, on GSL, for residuals that come from a simulation.
 *
 * Such residuals are rough: a tiny change can move one request to another step. So slopes are taken
 * over a wide interval: so many of each unknown's spans, on either side. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_MIN_SQUARES_H
#define ANALYSIS_STUDIES_CALIBRATION_MIN_SQUARES_H

#include "sim/base/arena.h"

typedef struct {
    size_t unknowns, observations;
    void *context;
    /* Each in units of its own noise, and finite. Several threads may call it at once. */
    bool (*residuals)(void *context, Arena *scratch, const double *x, double *residuals,
                      KvsimError *error);
    const double *prior_deviations; /* each unknown is expected to be 0, give or take this */
    const double
        *spans;      /* of each unknown: a change over which the residuals are nearly straight */
    int64_t threads; /* 0 is one for each processor */
} Problem;

/* Improves `x`. `covariance`, unknowns x unknowns, may be NULL. */
bool least_squares_solve(Arena *arena, const Problem *problem, double interval, double *x,
                         double *covariance, KvsimError *error);

/* A residual whose square grows only linearly past `knee`, so that outliers count for less. */
double softened(double residual, double knee);
/* One whose square grows only as a logarithm past 1, so that a gross miss has next to no pull. */
double levelled(double residual);

#endif
