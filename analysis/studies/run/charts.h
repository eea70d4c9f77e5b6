/* A run on the page. */
#ifndef ANALYSIS_STUDIES_RUN_CHARTS_H
#define ANALYSIS_STUDIES_RUN_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_run(Html *html, const cJSON *result);
TableCell run_lead(Arena *arena, const cJSON *result);

/* A section about an array of runs. */
void draw_timelines(Html *html, const cJSON *runs);

#endif
