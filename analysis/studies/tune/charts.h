/* A tune result on the page. */
#ifndef ANALYSIS_STUDIES_TUNE_CHARTS_H
#define ANALYSIS_STUDIES_TUNE_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage tune_page;

#endif
