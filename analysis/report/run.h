/* A run's result as text: what was simulated, the policies side by side, and what it means. */
#ifndef ANALYSIS_REPORT_RUN_H
#define ANALYSIS_REPORT_RUN_H

#include "analysis/report/page.h"

void run_render(Page *page, const cJSON *result);

/* Its parts, for other studies. `runs` is an array of replay_to_json()'s objects, and `result` has
 * been through plan_describe(). */
void render_setup(Page *page, const cJSON *result, const cJSON *runs);
void render_runs_table(Page *page, const cJSON *result, const cJSON *runs);
void render_findings(Page *page, const cJSON *runs);

/* Sentences about one run. The second is NULL if no request completed. */
NEVER_NULL const char *run_limit_sentence(Arena *arena, const cJSON *run);
const char *run_tail_sentence(Arena *arena, const cJSON *run);
/* NULL if the fleet kept up under every policy. */
const char *runs_overload_warning(Arena *arena, const cJSON *runs);

#endif
