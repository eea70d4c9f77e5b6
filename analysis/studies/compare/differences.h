/* Whether two results come from the same experiment. The policies and their plugins are what is on
 * trial, so they may differ; the trace and every other setting may not, unless that is allowed. */
#ifndef ANALYSIS_STUDIES_COMPARE_DIFFERENCES_H
#define ANALYSIS_STUDIES_COMPARE_DIFFERENCES_H

#include "analysis/common/study.h"

/* Adds {"kind": "trace" | "settings" | "plugin", "key", "base", "new"} to `list` for each
 * difference, and a note of it. Fails on one that --allow-different does not name. */
bool differences_check(const Scenario *options, const cJSON *base, const cJSON *candidate,
                       cJSON *list, Notes *notes, KvsimError *error);

#endif
