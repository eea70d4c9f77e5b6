/* A headroom result as text: the finding, the budget of blocks, the marks and their test. */
#ifndef ANALYSIS_REPORT_HEADROOM_H
#define ANALYSIS_REPORT_HEADROOM_H

#include "analysis/report/page.h"

void headroom_render(Page *page, const cJSON *result);

#endif
