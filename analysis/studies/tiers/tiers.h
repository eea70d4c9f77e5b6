/* The tiers study: how much DRAM and flash to put below the GPUs, and how fast, from a trace or
 * from figures alone. */
#ifndef ANALYSIS_STUDIES_TIERS_TIERS_H
#define ANALYSIS_STUDIES_TIERS_TIERS_H

#include "analysis/common/study.h"

bool tiers_study(const Study *study, cJSON **result, KvsimError *error);

#endif
