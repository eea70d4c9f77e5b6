/* How far a replay is from the evidence, as a short list of logarithms of simulated over observed.
 *
 * A summary figure gives one. A request's own times are too rough to fit, since they turn on where
 * in a step it arrived. So requests are averaged in groups, sorted in three ways that tell the
 * coefficients apart: by arrival, by prompt length, and by how loaded their steps were. Each group
 * gives three misses in turn: of TTFT, of TPOT, and of the time from scheduling to the first token.
 */
#ifndef ANALYSIS_STUDIES_CALIBRATION_MISSES_H
#define ANALYSIS_STUDIES_CALIBRATION_MISSES_H

#include "analysis/studies/calibration/step_fit.h"

enum {
    GROUPINGS = 3,
    MISSES_PER_GROUP = 3
};

typedef struct {
    const Evidence *evidence;
    bool has_client_ttft; /* the other figures are then taken as the engine's own */
    size_t count;
    size_t groups;             /* in each grouping; 0 for summary figures */
    size_t *orders[GROUPINGS]; /* of the timed requests */
} Misses;

bool misses_prepare(Arena *arena, const Evidence *evidence, Misses *misses, KvsimError *error);

/* Fills `count` values. One is NaN where either side is unknown. Threads may share `misses`. */
bool misses_find(Arena *scratch, const Misses *misses, const StepFit *fit, double *values,
                 KvsimError *error);

/* The mean miss of the timed requests' latency. */
bool misses_find_bias(Arena *scratch, const Misses *misses, const StepFit *fit, double *bias,
                      KvsimError *error);

#endif
