/* The arithmetic of a tier. Capacity and throughput are kept apart:
 *
 *     capacity = (bytes + metadata) per token x working set x (1 + redundancy) x headroom
 *     IOPS     = misses of the level above x (reads + writes x (1 + redundancy))
 */
#ifndef ANALYSIS_STUDIES_TIERS_ARITHMETIC_H
#define ANALYSIS_STUDIES_TIERS_ARITHMETIC_H

#include "analysis/common/study.h"

/* Adds "capacity_bytes" and what it is made of. A working set of NaN cannot be told. */
void tier_capacity_to_json(Arena *arena, const Scenario *scenario, double bytes_per_token,
                           double working_set_tokens, cJSON *result);

/* The whole study, from figures alone. */
bool tiers_from_figures(const Study *study, cJSON **result, KvsimError *error);

#endif
