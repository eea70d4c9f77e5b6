/* A headroom result on the page. */
#ifndef ANALYSIS_STUDIES_HEADROOM_CHARTS_H
#define ANALYSIS_STUDIES_HEADROOM_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_headroom(Html *html, const cJSON *result);

#endif
