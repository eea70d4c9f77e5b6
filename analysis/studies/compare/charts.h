/* A gate's result on the page. */
#ifndef ANALYSIS_STUDIES_COMPARE_CHARTS_H
#define ANALYSIS_STUDIES_COMPARE_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_compare(Html *html, const cJSON *result);

#endif
