/* Chart axes and series for the metrics of a run, which several studies draw. */
#ifndef ANALYSIS_RENDER_HTML_METRIC_AXES_H
#define ANALYSIS_RENDER_HTML_METRIC_AXES_H

#include "analysis/render/html/chart.h"

/* For the figure of a run that `path` leads to, under the name that people give it. */
ChartAxis metric_axis(const Html *html, const char *path);

ChartAxis percentile_axis(const Html *html);
/* Adds the percentiles of {"p50", ... "max"}, or none if it is absent. */
void add_percentiles(Html *html, ChartSeries *series, const cJSON *distribution);
/* Adds the whole distribution of one of a run's times, such as "ttft_s". */
void add_distribution(Html *html, ChartSeries *series, const cJSON *run, const char *key);

#endif
