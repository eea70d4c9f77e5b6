/* A cache result on the page. */
#ifndef ANALYSIS_STUDIES_CACHE_CHARTS_H
#define ANALYSIS_STUDIES_CACHE_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage cache_page;

#endif
