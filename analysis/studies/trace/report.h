/* The results of the `trace` commands as text. */
#ifndef ANALYSIS_STUDIES_TRACE_REPORT_H
#define ANALYSIS_STUDIES_TRACE_REPORT_H

#include "analysis/render/page.h"

void trace_stats_render(Page *page, const cJSON *result);
/* Of `trace convert` and `trace generate`. */
void trace_written_render(Page *page, const cJSON *result);

#endif
