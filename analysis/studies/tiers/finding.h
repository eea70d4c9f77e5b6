/* The tiers study's verdict in sentences that a person can act on. */
#ifndef ANALYSIS_STUDIES_TIERS_FINDING_H
#define ANALYSIS_STUDIES_TIERS_FINDING_H

#include "analysis/studies/tiers/choice.h"

NEVER_NULL const char *choice_finding(const TiersContext *context, const TierChoice *choice);

/* "256 GiB of CPU offload on each replica and 4 TiB of shared flash". */
NEVER_NULL const char *stack_phrase(const TiersContext *context, const TierStack *stack);
/* "takes the hit rate from 21.8% to 49.9% and p95 TTFT from 124 ms to 92.5 ms". */
NEVER_NULL const char *stack_effect(Arena *arena, const TierStack *before, const TierStack *after);
/* The prices that its cost rests on, as a sentence. */
NEVER_NULL const char *stack_cost_assumptions(const TiersContext *context, const TierStack *stack);

#endif
