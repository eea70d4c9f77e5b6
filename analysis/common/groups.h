/* A replay's figures for each group of replicas, and where a disaggregated request's time went. */
#ifndef ANALYSIS_COMMON_GROUPS_H
#define ANALYSIS_COMMON_GROUPS_H

#include "scenarios/plan.h"

/* Adds "unusable_tokens", "dummy_steps" and "groups", and "disaggregation" if there are two. */
void groups_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run);

#endif
