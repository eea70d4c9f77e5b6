/* A sweep on the page: its curves with their knees, and its frontier. */
#ifndef ANALYSIS_STUDIES_SWEEP_CHARTS_H
#define ANALYSIS_STUDIES_SWEEP_CHARTS_H

#include "analysis/render/html/markup.h"

void draw_sweep(Html *html, const cJSON *result);

#endif
