/* How a run's replicas are deployed, and a disaggregated fleet's figures for each role. */
#ifndef ANALYSIS_STUDIES_RUN_ROLES_REPORT_H
#define ANALYSIS_STUDIES_RUN_ROLES_REPORT_H

#include "analysis/render/page.h"

/* The "Fleet" and "KV pool" items of a result's setup, or those of each role. */
void roles_render_setup(Page *page, size_t indent, const cJSON *result);
/* The stages of TTFT and each role's load, if the fleet is disaggregated. */
void roles_render(Page *page, const cJSON *runs);

/* The side that limits a disaggregated run, or NULL; and the figures that show it. */
const char *roles_limiting_side(const cJSON *run);
NEVER_NULL const char *roles_evidence(Arena *arena, const cJSON *run);

#endif
