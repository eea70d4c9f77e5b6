/* A `cache` result as text: a table of hit rates, a chart of them, and the working set. */
#ifndef ANALYSIS_STUDIES_CACHE_REPORT_H
#define ANALYSIS_STUDIES_CACHE_REPORT_H

#include "analysis/render/page.h"

void cache_render(Page *page, const cJSON *result);

#endif
