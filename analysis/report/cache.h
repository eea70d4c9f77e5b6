/* A `cache` result as text: a table of hit rates, a chart of them, and the working set. */
#ifndef ANALYSIS_REPORT_CACHE_H
#define ANALYSIS_REPORT_CACHE_H

#include "analysis/report/page.h"

void cache_render(Page *page, const cJSON *result);

#endif
