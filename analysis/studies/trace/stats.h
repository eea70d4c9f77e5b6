/* What is in some traffic: how much, how bursty, how long, whose, and how much could be reused. */
#ifndef ANALYSIS_STUDIES_TRACE_STATS_H
#define ANALYSIS_STUDIES_TRACE_STATS_H

#include "analysis/common/study.h"

StudyFunction trace_stats_study;

#endif
