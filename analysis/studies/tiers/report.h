/* A tiers result as text: the finding, the stacks that were tried, capacity, and throughput. */
#ifndef ANALYSIS_STUDIES_TIERS_REPORT_H
#define ANALYSIS_STUDIES_TIERS_REPORT_H

#include "analysis/render/page.h"

void tiers_render(Page *page, const cJSON *result);

#endif
