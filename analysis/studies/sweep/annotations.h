/* What stands out among a sweep's points. It is worked out from their JSON alone, so that `merge`
 * finds what one process would. */
#ifndef ANALYSIS_STUDIES_SWEEP_ANNOTATIONS_H
#define ANALYSIS_STUDIES_SWEEP_ANNOTATIONS_H

#include "analysis/common/metrics.h"
#include "sim/base/json.h"

/* Gives each of the result's "points" its "marks", one for each run, and adds "axis", "cost_unit",
 * "curves" and "frontiers". */
void sweep_annotate(Arena *arena, const Metric *metric, cJSON *result);

#endif
