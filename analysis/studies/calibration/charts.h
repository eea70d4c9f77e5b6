/* The results of `calibrate` and `validate` on the page. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_CHARTS_H
#define ANALYSIS_STUDIES_CALIBRATION_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage calibration_page;

#endif
