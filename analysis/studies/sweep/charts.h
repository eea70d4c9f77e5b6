/* A sweep on the page: its curves with their knees, and its frontier. */
#ifndef ANALYSIS_STUDIES_SWEEP_CHARTS_H
#define ANALYSIS_STUDIES_SWEEP_CHARTS_H

#include "analysis/render/html/chapter.h"

extern const StudyPage sweep_page;

#endif
