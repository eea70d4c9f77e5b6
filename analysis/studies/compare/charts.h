/* A gate's result on the page. */
#ifndef ANALYSIS_STUDIES_COMPARE_CHARTS_H
#define ANALYSIS_STUDIES_COMPARE_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage compare_page;

#endif
