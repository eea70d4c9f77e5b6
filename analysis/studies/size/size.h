/* The `size` study: where a GPU's memory goes, and how many GPUs a demand needs. */
#ifndef ANALYSIS_STUDIES_SIZE_SIZE_H
#define ANALYSIS_STUDIES_SIZE_SIZE_H

#include "analysis/common/study.h"

StudyFunction size_study;

#endif
