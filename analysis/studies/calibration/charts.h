/* The results of `calibrate` and `validate` on the page. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_CHARTS_H
#define ANALYSIS_STUDIES_CALIBRATION_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_agreement(Html *html, const cJSON *result);

#endif
