/* The result of `kvsim import`, for a terminal. */
#ifndef ANALYSIS_STUDIES_IMPORT_REPORT_H
#define ANALYSIS_STUDIES_IMPORT_REPORT_H

#include "analysis/render/page.h"

void import_render(Page *page, const cJSON *result);

#endif
