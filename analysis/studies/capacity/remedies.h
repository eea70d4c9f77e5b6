/* What to try when a search has no answer, or an answer with a catch. Each change is searched in
 * its own right, and only one that leads to a better answer is given as advice. */
#ifndef ANALYSIS_STUDIES_CAPACITY_REMEDIES_H
#define ANALYSIS_STUDIES_CAPACITY_REMEDIES_H

#include "analysis/studies/capacity/answer.h"

typedef struct {
    const char *option, *value;
    const char *description; /* "route by cached prefix and load" */
    const Point *found;      /* NULL if it leads to no better answer */
} Remedy;

typedef struct {
    VECTOR(Remedy) remedies; /* those that help come first */
    Remedy for_peak;         /* demands the SLO in every window, where the answer misses in one */
} Remedies;

bool remedies_find(const Study *study, const Question *question, const Answer *answer,
                   Remedies *advice, KvsimError *error);

/* "--router kv-cost". */
NEVER_NULL const char *remedy_flags(Arena *arena, const Remedy *remedy);
/* Adds "advice", an entry for each remedy that helps. */
void remedies_to_json(Arena *arena, const Remedies *advice, cJSON *result);

#endif
