/* The tables under a run's own: admission control and the cost, each tier, and each replica. */
#ifndef ANALYSIS_STUDIES_RUN_FLEET_REPORT_H
#define ANALYSIS_STUDIES_RUN_FLEET_REPORT_H

#include "analysis/render/page.h"

/* `runs` is an array of replay_to_json()'s objects. It shows only what has something to say. */
void fleet_render(Page *page, const cJSON *runs);

#endif
