/* A stored sweep in the shape of a `run` result, so that two sweeps are judged point by point. */
#ifndef ANALYSIS_STUDIES_COMPARE_SWEEPS_H
#define ANALYSIS_STUDIES_COMPARE_SWEEPS_H

#include "analysis/common/stored.h"

bool result_is_a_sweep(const StoredResult *result);

/* Each run is named for its point and its policy. Given a `policy`, only its runs are kept, and
 * they are named for their points alone. The result shares the sweep's figures. */
NEVER_NULL const StoredResult *sweep_as_runs(Arena *arena, const StoredResult *sweep,
                                             const char *policy);

#endif
