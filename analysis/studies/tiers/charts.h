/* A tiers result on the page. */
#ifndef ANALYSIS_STUDIES_TIERS_CHARTS_H
#define ANALYSIS_STUDIES_TIERS_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_tiers(Html *html, const cJSON *result);

#endif
