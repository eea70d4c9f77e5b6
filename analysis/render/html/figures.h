/* Each study's pictures. They read a result as stored, so any key may be missing or of any type. */
#ifndef ANALYSIS_RENDER_HTML_FIGURES_H
#define ANALYSIS_RENDER_HTML_FIGURES_H

#include "analysis/render/html/chart.h"

typedef void DrawFigures(Html *html, const cJSON *result);
/* What a page leads with, for a study whose text does not open with its finding. */
typedef Cell FindLead(Arena *arena, const cJSON *result);

DrawFigures draw_run, draw_sweep, draw_compare, draw_capacity, draw_headroom, draw_tiers, draw_size,
    draw_cache, draw_agreement, draw_trace;
FindLead run_lead, cache_lead, trace_lead;

/* A section about an array of runs. */
void draw_timelines(Html *html, const cJSON *runs);

/* For the figure of a run that `path` leads to, under the name that people give it. */
ChartAxis metric_axis(const Html *html, const char *path);

/* Adds the percentiles of {"p50", ... "max"}, or none if it is absent. */
void add_percentiles(Html *html, ChartSeries *series, const cJSON *distribution);
ChartAxis percentile_axis(const Html *html);

#endif
