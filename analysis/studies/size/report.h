/* The result of `size`, for a terminal. */
#ifndef ANALYSIS_STUDIES_SIZE_REPORT_H
#define ANALYSIS_STUDIES_SIZE_REPORT_H

#include "analysis/render/page.h"

void size_render(Page *page, const cJSON *result);

#endif
