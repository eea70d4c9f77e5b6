/* A headroom result as text: the finding, the budget of blocks, the watermarks and their test. */
#ifndef ANALYSIS_STUDIES_HEADROOM_REPORT_H
#define ANALYSIS_STUDIES_HEADROOM_REPORT_H

#include "analysis/render/page.h"

void headroom_render(Page *page, const cJSON *result);

#endif
