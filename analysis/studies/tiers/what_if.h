/* Traffic with no prefix identity: what a tier would gain cannot be told. What can be shown is
 * how much is at stake, by replaying made-up conversations with and without CPU offload. */
#ifndef ANALYSIS_STUDIES_TIERS_WHAT_IF_H
#define ANALYSIS_STUDIES_TIERS_WHAT_IF_H

#include "analysis/studies/tiers/stack.h"

/* Adds "answer", "finding", "baseline" and "what_if", and null for each figure of a tier. */
bool what_if_to_json(const TiersContext *context, Progress progress, cJSON *result,
                     KvsimError *error);

#endif
