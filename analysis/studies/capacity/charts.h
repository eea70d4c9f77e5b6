/* A capacity result on the page. */
#ifndef ANALYSIS_STUDIES_CAPACITY_CHARTS_H
#define ANALYSIS_STUDIES_CAPACITY_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_capacity(Html *html, const cJSON *result);

#endif
