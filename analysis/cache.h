/* The `cache` study: hit rate against capacity under each eviction policy, from prefix identity
 * alone, with the ceiling and the working set. */
#ifndef ANALYSIS_CACHE_H
#define ANALYSIS_CACHE_H

#include "analysis/study.h"

StudyFunction cache_study;

#endif
