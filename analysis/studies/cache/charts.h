/* A cache result on the page. */
#ifndef ANALYSIS_STUDIES_CACHE_CHARTS_H
#define ANALYSIS_STUDIES_CACHE_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_cache(Html *html, const cJSON *result);
TableCell cache_lead(Arena *arena, const cJSON *result);

#endif
