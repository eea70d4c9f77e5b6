/* Puts a trace's rows in the order of replay, when its file did not. */
#ifndef TRACES_ORDER_H
#define TRACES_ORDER_H

#include "traces/store.h"

typedef struct {
    int64_t orphans;  /* rows with no time, and nothing to wait for */
    int64_t branches; /* rows that wait for a request that another already waits for */
} OrderCounts;

/* Copies `from` to `to`, sorted stably by arrival, with each row that waits made a follower of the
 * row just above it. `day_first` picks the reading of ambiguous dates. */
bool order_rows(const Store *from, bool day_first, Store *to, OrderCounts *counts,
                KvsimError *error);

#endif
