/* A trace's statistics on the page. */
#ifndef ANALYSIS_STUDIES_TRACE_CHARTS_H
#define ANALYSIS_STUDIES_TRACE_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_trace(Html *html, const cJSON *result);
TableCell trace_lead(Arena *arena, const cJSON *result);

#endif
