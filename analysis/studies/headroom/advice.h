/* The headroom study's verdict in sentences that a person can act on. */
#ifndef ANALYSIS_STUDIES_HEADROOM_ADVICE_H
#define ANALYSIS_STUDIES_HEADROOM_ADVICE_H

#include "analysis/studies/headroom/remedies.h"
#include "analysis/studies/headroom/trials.h"

/* With figures alone, there are no remedies and no trials. */
typedef struct {
    Headroom headroom;
    HeadroomRemedies remedies;
    WatermarkTrials trials;
} HeadroomAdvice;

NEVER_NULL const char *advice_finding(Arena *arena, const HeadroomAdvice *advice);
/* Of a trace: why the tightest pools grow, and what helped when it was tried. */
NEVER_NULL const char *advice_remedy(Arena *arena, const HeadroomAdvice *advice);
/* Of a trace: the longest window that demand above the pool outlasts, or NULL. */
const PoolBudget *advice_outlasted(const GroupHeadroom *group);

#endif
