/* The results of the `trace` commands as text. */
#ifndef ANALYSIS_REPORT_TRACE_H
#define ANALYSIS_REPORT_TRACE_H

#include "analysis/report/page.h"

void trace_stats_render(Page *page, const cJSON *result);
/* Of `trace convert` and `trace generate`. */
void trace_written_render(Page *page, const cJSON *result);

#endif
