/* The capacity study: the fewest replicas or blocks, or the most load, that meets every SLO, for
 * each policy and each deployment that --vary names. */
#ifndef ANALYSIS_STUDIES_CAPACITY_CAPACITY_H
#define ANALYSIS_STUDIES_CAPACITY_CAPACITY_H

#include "analysis/common/study.h"

bool capacity_study(const Study *study, cJSON **result, KvsimError *error);

#endif
