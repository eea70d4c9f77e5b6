/* A run on the page. */
#ifndef ANALYSIS_STUDIES_RUN_CHARTS_H
#define ANALYSIS_STUDIES_RUN_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage run_page;
TableCell run_lead(Arena *arena, const cJSON *result);

/* A section about an array of runs. */
void draw_timelines(Html *html, const cJSON *runs);

#endif
