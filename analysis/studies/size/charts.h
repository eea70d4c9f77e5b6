/* A size result on the page. */
#ifndef ANALYSIS_STUDIES_SIZE_CHARTS_H
#define ANALYSIS_STUDIES_SIZE_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage size_page;

#endif
