/* A trace's statistics on the page. */
#ifndef ANALYSIS_STUDIES_TRACE_CHARTS_H
#define ANALYSIS_STUDIES_TRACE_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage trace_page;

#endif
