/* A run's result as text: what was simulated, the policies side by side, and what it means. */
#ifndef ANALYSIS_STUDIES_RUN_REPORT_H
#define ANALYSIS_STUDIES_RUN_REPORT_H

#include "analysis/render/page.h"

void run_render(Page *page, const cJSON *result);

/* What limited each run, and where its tail came from. `runs` is an array of replay_to_json()'s
 * objects. */
void render_findings(Page *page, const cJSON *runs);

/* What limited one run, and the evidence. */
NEVER_NULL const char *run_limit_sentence(Arena *arena, const cJSON *run);
/* `policies` are those under which the fleet fell behind. */
NEVER_NULL const char *overload_warning(Arena *arena, const char *policies);

#endif
