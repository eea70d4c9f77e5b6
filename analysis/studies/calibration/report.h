/* The results of `calibrate` and `validate`, for a terminal. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_REPORT_H
#define ANALYSIS_STUDIES_CALIBRATION_REPORT_H

#include "analysis/render/page.h"

void calibrate_render(Page *page, const cJSON *result);
void validate_render(Page *page, const cJSON *result);

/* Of an entry of their "figures". Its name is such as "latency_s.p95 at rate=2". */
NEVER_NULL const char *agreement_name(Arena *arena, const cJSON *row);
bool agreement_is_of_a_time(const cJSON *row);

#endif
