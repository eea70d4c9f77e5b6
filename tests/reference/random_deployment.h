/* Deployments for random trials. */
#ifndef TESTS_REFERENCE_RANDOM_DEPLOYMENT_H
#define TESTS_REFERENCE_RANDOM_DEPLOYMENT_H

#include "tests/reference/trial.h"

/* Any scheduler, KV groups, data-parallel ranks, a pipeline and prefillers, drawing on the trial's
 * seed. Call it last, since the prefillers start as a copy of the other replicas. */
void random_trial_add_deployment(Arena *arena, Trial *trial);

#endif
