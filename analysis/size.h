/* The `size` study: where a GPU's memory goes, and how many GPUs a demand needs. */
#ifndef ANALYSIS_SIZE_H
#define ANALYSIS_SIZE_H

#include "analysis/study.h"

StudyFunction size_study;

#endif
