/* An SLO in words that need no knowledge of percentiles or serving. */
#ifndef ANALYSIS_RENDER_HTML_SERVICE_H
#define ANALYSIS_RENDER_HTML_SERVICE_H

#include "sim/base/json.h"

/* A sentence for each of a result's "objectives", with what the run gives. */
NEVER_NULL const char *service_sentences(Arena *arena, const cJSON *objectives, const cJSON *run);

#endif
