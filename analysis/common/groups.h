/* A replay's figures for each group of replicas, and where a disaggregated request's time went. */
#ifndef ANALYSIS_COMMON_GROUPS_H
#define ANALYSIS_COMMON_GROUPS_H

#include "scenarios/plan.h"

typedef enum {
    SIDE_NONE,
    SIDE_PREFILL,
    SIDE_TRANSFER,
    SIDE_DECODE
} LimitingSide;

/* What holds a disaggregated fleet's requests back; SIDE_NONE for any other fleet. */
LimitingSide limiting_side(const KvsimResult *result);
/* "none", "prefill", "transfer" or "decode". */
const char *limiting_side_name(LimitingSide side);

/* Adds "unusable_tokens", "dummy_steps" and "groups", and "disaggregation" if there are two. */
void groups_to_json(Arena *arena, const Plan *plan, const KvsimResult *result, cJSON *run);

#endif
