/* The confidence intervals of a repeated run, as text. */
#ifndef ANALYSIS_STUDIES_RUN_INTERVALS_H
#define ANALYSIS_STUDIES_RUN_INTERVALS_H

#include "analysis/render/page.h"

/* Adds nothing to a result that was not repeated. */
void render_intervals(Page *page, const cJSON *result);

#endif
