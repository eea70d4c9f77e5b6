/* A capacity result as text: the finding, then the answers and the replays behind them. */
#ifndef ANALYSIS_STUDIES_CAPACITY_REPORT_H
#define ANALYSIS_STUDIES_CAPACITY_REPORT_H

#include "analysis/render/page.h"

void capacity_render(Page *page, const cJSON *result);

/* Whether the answer is for the deployment that ranks first, or for the only one. */
bool capacity_answer_leads(const cJSON *result, const cJSON *answer);
/* The first of those, or NULL. */
const cJSON *capacity_lead_answer(const cJSON *result);

#endif
