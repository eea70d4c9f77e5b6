/* Every policy and component in the registry, so that new ones are tested without being listed. */
#ifndef TESTS_REFERENCE_EVERY_POLICY_H
#define TESTS_REFERENCE_EVERY_POLICY_H

#include "tests/reference/trial.h"

typedef VECTOR(const char *) PolicyTexts;

/* Each policy; "lru" with each component, at each of its choices; and some mixtures of components.
 */
PolicyTexts every_policy(Arena *arena);
/* Those of them that do not see the future. */
PolicyTexts every_live_policy(Arena *arena);

/* Prepares a property's trial: gives it the next of the PolicyTexts, and any engine feature. */
void every_policy_in_turn(Arena *arena, Trial *trial, void *policy_names);

/* The same, under the restless policy. */
void every_whim(Arena *arena, Trial *trial, void *unused);

#endif
