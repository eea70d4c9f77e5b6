/* Stacks that were replayed, as a result holds them. */
#ifndef ANALYSIS_STUDIES_TIERS_STACK_JSON_H
#define ANALYSIS_STUDIES_TIERS_STACK_JSON_H

#include "analysis/studies/tiers/stack.h"

/* Its size, cost and service. */
void stack_to_json(const TiersContext *context, const TierStack *stack, cJSON *object);
/* Of a metered one: its throughput, by level and in all, and the latency that it adds. */
void stack_flows_to_json(const TiersContext *context, const TierStack *stack, cJSON *object);
/* Adds "iops", "peak_iops", "bandwidth_bytes_per_s" and their like. */
void flow_to_json(const TiersContext *context, const TierFlow *flow, cJSON *object);

#endif
