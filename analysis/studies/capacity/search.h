/* Finds the hardest value of an axis that meets the SLO.
 *
 * First it finds the edge of the load that the fleet can carry. Latency need not be monotonic, so
 * it checks around that edge: a limit on load must also hold at easier values, and a count of
 * replicas gives way to a smaller one that holds. If the edge misses an objective that can improve
 * either way, such as the hit rate, the search goes on over the easier values. Before it reports
 * that there is no answer, it looks more closely around the nearest miss. */
#ifndef ANALYSIS_STUDIES_CAPACITY_SEARCH_H
#define ANALYSIS_STUDIES_CAPACITY_SEARCH_H

#include "analysis/common/verdict.h"
#include "analysis/studies/capacity/search_axis.h"

typedef struct {
    int64_t index;
    Verdict verdict;
    const void *detail; /* the caller's own */
} Tried;

typedef enum {
    SEARCH_QUICK,   /* checks nothing that monotonic latency would imply */
    SEARCH_CAREFUL, /* for replays that take long */
    SEARCH_THOROUGH
} SearchEffort;

typedef struct {
    const SearchAxis *axis;
    int64_t easiest, start, hardest;
    bool starts_near; /* the start is an estimate of the answer */
    SearchEffort effort;
    void *context;
    bool (*try_index)(void *context, Tried *tried, KvsimError *error);

    VECTOR(Tried) tried; /* easiest first */
    /* Each may be NULL. */
    const Tried *answer;
    const Tried *beyond; /* the next value after the answer, which misses */
    const Tried
        *closest; /* without an answer: the nearest miss, which carries the load if any does */
} AxisSearch;

bool axis_search_run(Arena *arena, AxisSearch *search, KvsimError *error);

#endif
