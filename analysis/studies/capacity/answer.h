/* One search of the capacity study: one deployment, one policy, one speed of steps. */
#ifndef ANALYSIS_STUDIES_CAPACITY_ANSWER_H
#define ANALYSIS_STUDIES_CAPACITY_ANSWER_H

#include "analysis/common/bottleneck.h"
#include "analysis/studies/capacity/floor.h"
#include "analysis/studies/capacity/search_axis.h"
#include "analysis/studies/capacity/windows.h"

typedef struct {
    const SearchAxis *axis;
    const Scenario *scenario;
    const Plan *plan; /* of that scenario: the search starts where it stands */
    const char *policy;
    double step_factor; /* on --step-time-scale */
} Question;

/* A replay at one value of the axis. */
typedef struct {
    double value;
    Verdict verdict;
    const KvsimResult *result; /* NULL if the fleet could not start */
    const cJSON *run;          /* that result, as JSON */
    Bottleneck bottleneck;
    WorstWindow worst;
} Probe;

typedef struct {
    Floor floor;
    double window_s;              /* in the trace's own time */
    double requests_per_s;        /* at a rate scale of 1; NaN for a closed loop */
    VECTOR(const Probe *) probes; /* easiest first */
    /* The hardest value that meets all that steers the search, and the one after it. Each may be
     * NULL. The first may still miss one of the axis's `opposed_misses`. */
    const Probe *edge, *beyond;
} Answer;

bool answer_find(const Task *task, const Question *question, Answer *answer, KvsimError *error);

/* The probe that meets every SLO, or NULL. */
static inline const Probe *answer_probe(const Answer *answer)
{
    return answer->edge != NULL && answer->edge->verdict.misses == 0 ? answer->edge : NULL;
}

/* "the 15 min from 2.50 h in". */
NEVER_NULL const char *answer_window_phrase(Arena *arena, const Answer *answer,
                                            const WorstWindow *window);

#endif
