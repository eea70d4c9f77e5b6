/* A sweep's result as a sentence, a table and CSV. */
#ifndef ANALYSIS_STUDIES_SWEEP_REPORT_H
#define ANALYSIS_STUDIES_SWEEP_REPORT_H

#include "analysis/render/page.h"

void sweep_render(Page *page, const cJSON *result);
NEVER_NULL const char *sweep_csv(Arena *arena, const cJSON *result);
/* What to do about a sweep that has been annotated, or about a shard. */
NEVER_NULL const char *sweep_summary(Arena *arena, const cJSON *result);

/* ---- What they share ---- */

/* One policy at one point. Start with `SweepRow row = {.result = result}`. */
typedef struct {
    const cJSON *result, *point;
    const cJSON *run;        /* NULL at a point that could not run */
    const cJSON *annotation; /* NULL there too, and in a shard */
} SweepRow;

bool sweep_next_row(SweepRow *row);

/* Whether costs are money, and not GPU time. */
bool sweep_is_priced(const cJSON *result);

#endif
