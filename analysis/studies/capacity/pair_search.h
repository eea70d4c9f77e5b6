/* Finds the cheapest counts of decoders and prefillers that meet the SLO. It finds the fewest of
 * each that do with plenty of the other, and then tries every mix from there on that would cost
 * less than the best so far. */
#ifndef ANALYSIS_STUDIES_CAPACITY_PAIR_SEARCH_H
#define ANALYSIS_STUDIES_CAPACITY_PAIR_SEARCH_H

#include "analysis/common/fleet_size.h"
#include "analysis/common/verdict.h"

typedef struct {
    double decoder_cost, prefiller_cost; /* above 0 */
    FleetSize start;
    int64_t max_count;
    void *context;
    /* May be asked for the same size again. */
    bool (*try_size)(void *context, FleetSize size, Verdict *verdict, KvsimError *error);
} PairSearch;

/* `found` has no replicas if no size meets the SLO. */
bool pair_search_run(Arena *arena, const PairSearch *search, FleetSize *found, KvsimError *error);

#endif
