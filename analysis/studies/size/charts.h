/* A size result on the page. */
#ifndef ANALYSIS_STUDIES_SIZE_CHARTS_H
#define ANALYSIS_STUDIES_SIZE_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_size(Html *html, const cJSON *result);

#endif
