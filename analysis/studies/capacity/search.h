/* Finds the hardest index that passes. Latency need not be monotonic in the load, so an answer must
 * also pass at several easier indexes: a miss there moves the answer to before it. Every index that
 * was tried on the easy side of the answer passed, and the next one on the other side did not. */
#ifndef ANALYSIS_STUDIES_CAPACITY_SEARCH_H
#define ANALYSIS_STUDIES_CAPACITY_SEARCH_H

#include "analysis/studies/capacity/search_axis.h"
#include "sim/base/vector.h"

typedef struct {
    int64_t index;
    bool passed;
    void *detail; /* the trier's own */
} Tried;

typedef struct {
    const SearchAxis *axis;
    int64_t easiest, start, hardest;
    bool looks_beyond; /* also tries some indexes past the first miss, which change no answer */
    void *context;
    bool (*try_index)(void *context, Tried *tried, KvsimError *error);

    VECTOR(Tried) tried; /* easiest first */
    /* Each may be NULL: nothing passes, or everything does. */
    const Tried *answer, *first_miss;
} Search;

bool search_run(Arena *arena, Search *search, KvsimError *error);

#endif
