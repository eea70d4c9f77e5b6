/* The `cache` study: hit rate against capacity under each eviction policy, from prefix identity
 * alone, with the ceiling and the working set. */
#ifndef ANALYSIS_STUDIES_CACHE_CACHE_H
#define ANALYSIS_STUDIES_CACHE_CACHE_H

#include "analysis/common/study.h"

StudyFunction cache_study;

#endif
