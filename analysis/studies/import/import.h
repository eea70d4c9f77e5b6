/* kvsim import: what a running server left behind, as a scenario. */
#ifndef ANALYSIS_STUDIES_IMPORT_IMPORT_H
#define ANALYSIS_STUDIES_IMPORT_IMPORT_H

#include "analysis/common/study.h"

StudyFunction import_study;

#endif
