/* A tiers result on the page. */
#ifndef ANALYSIS_STUDIES_TIERS_CHARTS_H
#define ANALYSIS_STUDIES_TIERS_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage tiers_page;

#endif
