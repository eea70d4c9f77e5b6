/* The search for the cheapest design.
 *
 * Once some fleet meets the SLO, another design is of interest only if it does so for less. So it
 * gets one replay, at the largest size that is cheaper, and that replay usually stops early. How
 * narrowly it misses steers the search, one dimension at a time. A design that passes is shrunk,
 * and sets the new price to beat. */
#ifndef ANALYSIS_STUDIES_TUNE_DESCENT_H
#define ANALYSIS_STUDIES_TUNE_DESCENT_H

#include "analysis/studies/tune/tuner.h"

typedef struct {
    const Evaluation *best;  /* or the nearest miss; NULL if no design can start */
    const Evaluation *first; /* the cheapest size of the first design, or NULL */
    Evaluations contenders;  /* the best of each other start, and each earlier best */
} Descent;

/* On the excerpt, if the tuner has one. */
Descent descent_run(Tuner *tuner);

/* A space that --vary names is not worth searching for longer than this many replays. */
size_t descent_replay_budget(const Tuner *tuner);

#endif
