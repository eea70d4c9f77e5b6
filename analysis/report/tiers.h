/* A tiers result as text: the finding, the stacks that were tried, capacity, and throughput. */
#ifndef ANALYSIS_REPORT_TIERS_H
#define ANALYSIS_REPORT_TIERS_H

#include "analysis/report/page.h"

void tiers_render(Page *page, const cJSON *result);

#endif
