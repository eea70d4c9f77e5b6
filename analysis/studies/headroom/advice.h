/* What the headroom study tells its user to do. */
#ifndef ANALYSIS_STUDIES_HEADROOM_ADVICE_H
#define ANALYSIS_STUDIES_HEADROOM_ADVICE_H

#include "analysis/studies/headroom/budget.h"
#include "analysis/studies/headroom/demand.h"

typedef struct {
    Needs needs;
    VECTOR(Budget) budgets;      /* at least one, shortest window first */
    const ReplicaDemand *demand; /* NULL from figures alone, as is the next */
    const cJSON *trials;
} Headroom;

/* The budget of the shortest window, whose watermarks are recommended; and the one with least
 * slack. */
NEVER_NULL const Budget *headroom_quickest(const Headroom *headroom);
NEVER_NULL const Budget *headroom_tightest(const Headroom *headroom);
bool headroom_misses_hit_rate(const Headroom *headroom);

/* Adds "finding" and, of a trace, "growth_source", "remedy" and "overload". */
void advice_to_json(Arena *arena, const Headroom *headroom, cJSON *result);

#endif
