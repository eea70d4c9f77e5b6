/* The results of `calibrate` and `validate`, for a terminal. */
#ifndef ANALYSIS_REPORT_CALIBRATION_H
#define ANALYSIS_REPORT_CALIBRATION_H

#include "analysis/report/page.h"

void calibrate_render(Page *page, const cJSON *result);
void validate_render(Page *page, const cJSON *result);

#endif
