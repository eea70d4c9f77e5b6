/* The `run` study: one replay of a scenario under each of its policies. */
#ifndef ANALYSIS_STUDIES_RUN_RUN_H
#define ANALYSIS_STUDIES_RUN_RUN_H

#include "analysis/common/study.h"

StudyFunction run_study;

#endif
