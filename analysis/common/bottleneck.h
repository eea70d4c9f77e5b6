/* Reading a run: what limited it, and where its slowest requests spent their time. */
#ifndef ANALYSIS_COMMON_BOTTLENECK_H
#define ANALYSIS_COMMON_BOTTLENECK_H

#include "sim/base/json.h"

/* "kv_blocks", "gpu_time", "max_num_seqs", "token_budget", "policy", "adapters", "transfers",
 * "front_door" or "nothing". */
const char *bottleneck_limit(const KvsimConfig *config, const KvsimResult *result);
/* "queueing", "prefill" or "decode"; NULL if no request completed. */
const char *bottleneck_tail(const KvsimResult *result);

/* Adds "limited_by", "gpu_slack", "wait_share", "tail", "overloaded", "queue_growth" and
 * "final_backlog". */
void bottleneck_to_json(Arena *arena, const KvsimConfig *config, const KvsimResult *result,
                        cJSON *run);

#endif
