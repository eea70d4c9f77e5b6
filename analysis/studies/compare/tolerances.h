/* Which metrics a gate judges, and how far each may move: --tolerance over the defaults. */
#ifndef ANALYSIS_STUDIES_COMPARE_TOLERANCES_H
#define ANALYSIS_STUDIES_COMPARE_TOLERANCES_H

#include "analysis/common/metrics.h"
#include "scenarios/parse/scenario.h"

typedef struct {
    const Metric *metric;
    Tolerance tolerance;
    bool is_named; /* by the user, in full */
} Rule;

typedef VECTOR(Rule) Rules;

bool tolerances_read(Arena *arena, const Scenario *options, Rules *rules, KvsimError *error);

#endif
