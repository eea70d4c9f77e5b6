/* The regression gate: two results of `run`, or two of `cache`, judged metric by metric. */
#ifndef ANALYSIS_STUDIES_COMPARE_COMPARE_H
#define ANALYSIS_STUDIES_COMPARE_COMPARE_H

#include "analysis/common/stored.h"

bool compare_study(const Study *study, cJSON **result, KvsimError *error);

/* The same on results that are in memory. They may hold anything. */
bool compare_results(Arena *arena, const Scenario *options, const StoredResult *base,
                     const StoredResult *candidate, cJSON **result, KvsimError *error);

#endif
