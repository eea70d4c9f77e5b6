/* A tune result as text: the decision, the command, and the alternatives. */
#ifndef ANALYSIS_STUDIES_TUNE_REPORT_H
#define ANALYSIS_STUDIES_TUNE_REPORT_H

#include "analysis/render/page.h"

void tune_render(Page *page, const cJSON *result);

#endif
