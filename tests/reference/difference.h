/* Comparing replays. Each function describes the first difference, or returns NULL. */
#ifndef TESTS_REFERENCE_DIFFERENCE_H
#define TESTS_REFERENCE_DIFFERENCE_H

#include "tests/reference/trial.h"

/* A failure of either replay counts as a difference, here and below. */
const char *difference_in_outcomes(Arena *arena, const TrialReplay *one, const TrialReplay *other);
/* The outcomes, and the totals that the reference simulator keeps. */
const char *difference_from_reference(Arena *arena, const TrialReplay *engine,
                                      const TrialReplay *reference);
/* The outcomes, and every figure of the results, bit for bit. */
const char *difference_in_results(Arena *arena, const TrialReplay *one, const TrialReplay *other);
/* Each replica's moments, and the requests that ended, before a time. */
const char *difference_before(Arena *arena, const TrialReplay *one, const TrialReplay *other,
                              int64_t time_ns);
const char *difference_in_samples(Arena *arena, const TrialReplay *one, const TrialReplay *other);

#endif
