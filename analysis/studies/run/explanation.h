/* The story that --explain adds to each run. */
#ifndef ANALYSIS_STUDIES_RUN_EXPLANATION_H
#define ANALYSIS_STUDIES_RUN_EXPLANATION_H

#include "analysis/render/page.h"

/* Adds nothing for runs that have none. */
void render_explanations(Page *page, const cJSON *runs);

#endif
