/* The `run` study: one replay of a scenario under each of its policies. */
#ifndef ANALYSIS_RUN_H
#define ANALYSIS_RUN_H

#include "analysis/study.h"

StudyFunction run_study;

#endif
