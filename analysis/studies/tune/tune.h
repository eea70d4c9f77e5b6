/* The tune study: the cheapest deployment that meets the SLO for this traffic. */
#ifndef ANALYSIS_STUDIES_TUNE_TUNE_H
#define ANALYSIS_STUDIES_TUNE_TUNE_H

#include "analysis/common/study.h"

StudyFunction tune_study;

#endif
