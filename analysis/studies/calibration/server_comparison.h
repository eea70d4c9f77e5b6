/* A replay beside a server's own metrics, for a scenario that `kvsim import` wrote. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_SERVER_COMPARISON_H
#define ANALYSIS_STUDIES_CALIBRATION_SERVER_COMPARISON_H

#include "analysis/render/html/markup.h"
#include "scenarios/plan.h"

/* With --server-metrics, replays the scenario as it is and adds "server": "figures" and
 * "histograms", each with an "observed" and a "simulated" side. They are shown, and not judged. */
bool server_comparison_add(Arena *arena, const Scenario *scenario, const Traffic *earlier,
                           cJSON *result, KvsimError *error);
void server_comparison_render(Page *page, const cJSON *result);
void server_comparison_draw(Html *html, const cJSON *result);

#endif
