/* Finds the cheapest stack that reaches a hit rate with good service, in few replays.
 *
 * Within a family, a larger tier is taken to hit no less. Service may get better or worse with
 * size, since loads take time, so a family in which it is ever poor has every rung replayed. */
#ifndef ANALYSIS_STUDIES_TIERS_SEARCH_H
#define ANALYSIS_STUDIES_TIERS_SEARCH_H

#include "analysis/studies/tiers/candidates.h"

typedef struct {
    TierCandidates *candidates;
    double bytes_per_lru_block; /* the LRU curve says which size to try next, and decides nothing */
    double target_hit_rate;
} StackSearch;

typedef struct {
    StackFamily *family;
    TierStack *stack; /* NULL if there is none */
} FoundStack;

/* Replays the GPUs alone, and what it takes to know the best hit rate of each family. */
bool search_survey(const StackSearch *search, Progress progress, KvsimError *error);
/* Of the stacks with tiers that were replayed: the most hits, with good service if any has that. */
FoundStack search_best(const StackSearch *search);
/* After the survey. Of equal costs, the smaller stack wins. */
bool search_cheapest(const StackSearch *search, Progress progress, FoundStack *found,
                     KvsimError *error);

bool stack_meets(const TierStack *stack, double target_hit_rate);
bool stack_is_better(const TierStack *stack, const TierStack *other);

#endif
