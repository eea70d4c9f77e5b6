/* What studies and reports ask of a run's JSON, as replay_to_json() wrote it. A stored run may lack
 * any key, and NULL is a run that lacks them all. */
#ifndef ANALYSIS_COMMON_RUN_FACTS_H
#define ANALYSIS_COMMON_RUN_FACTS_H

#include "sim/base/json.h"

/* Of a run, or of any other entry that has a "policy"; "?" if it has none. */
NEVER_NULL const char *policy_name_of(const cJSON *entry);

/* Its figures over the time that has traffic. A run from release 0.1.0 stands in for them. */
const cJSON *run_while_active(const cJSON *run);

bool run_has_slo(const cJSON *run);
/* Whether it has objectives, and meets them all. */
bool run_meets_slo(const cJSON *run);
bool run_is_overloaded(const cJSON *run);

/* Those that were offered and did not complete. */
double run_lost_requests(const cJSON *run);

#endif
