/* The studies that hold the simulator against a real server's measurements. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_STUDIES_H
#define ANALYSIS_STUDIES_CALIBRATION_STUDIES_H

#include "analysis/common/study.h"

/* Less time than this outside the engine is taken for noise in the fit. */
#define NOTABLE_OVERHEAD_S 0.005

/* The options that each takes. */
#define CALIBRATE_OPTIONS                                                                          \
    "calibrate evidence replay !--profile !--step-time !--step-time-scale !--tile-overlap "        \
    "!--front-end-time !slo "                                                                      \
    "output html jobs"
#define VALIDATE_OPTIONS "validate evidence server replay !slo output html"

/* Fits the step times, and writes a profile to --out. */
StudyFunction calibrate_study;
/* Compares a replay with the measurements, and fails past a tolerance. */
StudyFunction validate_study;

#endif
