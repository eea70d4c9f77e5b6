/* A capacity result on the page. */
#ifndef ANALYSIS_STUDIES_CAPACITY_CHARTS_H
#define ANALYSIS_STUDIES_CAPACITY_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage capacity_page;

#endif
