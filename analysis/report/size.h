/* The result of `size`, for a terminal. */
#ifndef ANALYSIS_REPORT_SIZE_H
#define ANALYSIS_REPORT_SIZE_H

#include "analysis/report/page.h"

void size_render(Page *page, const cJSON *result);

#endif
