/* A headroom result on the page. */
#ifndef ANALYSIS_STUDIES_HEADROOM_CHARTS_H
#define ANALYSIS_STUDIES_HEADROOM_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage headroom_page;

#endif
