/* Seeded random trials. They are small, so that the limits are met often and ties are common. */
#ifndef TESTS_REFERENCE_RANDOM_TRIAL_H
#define TESTS_REFERENCE_RANDOM_TRIAL_H

#include "tests/reference/trial.h"

/* A trial that the reference simulator can replay. */
Trial random_trial(Arena *arena, uint64_t seed);

/* These add what only the engine can replay, drawing on the trial's seed. */
void random_trial_add_tiers(Arena *arena, Trial *trial);
/* A router, the front door, clients that retry and time out, and replicas that come and go. */
void random_trial_add_fleet(Arena *arena, Trial *trial);
/* Any of those two, swap, speculation, adapter load time, a warm-up and an SLO. */
void random_trial_add_anything(Arena *arena, Trial *trial);

/* About how long one of the trial's steps takes. */
int64_t random_trial_step_ns(const Trial *trial);

#endif
