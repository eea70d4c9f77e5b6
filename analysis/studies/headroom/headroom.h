/* The headroom study: how many blocks each replica should keep free for bursts, from a trace or
 * from figures alone. */
#ifndef ANALYSIS_STUDIES_HEADROOM_HEADROOM_H
#define ANALYSIS_STUDIES_HEADROOM_HEADROOM_H

#include "analysis/common/study.h"

bool headroom_study(const Study *study, cJSON **result, KvsimError *error);

#endif
