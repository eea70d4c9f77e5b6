/* How unevenly requests arrive. Start zeroed, and add the arrivals in order. */
#ifndef TRACES_MEASURES_BURSTINESS_H
#define TRACES_MEASURES_BURSTINESS_H

#include "sim/base/numbers.h"

enum {
    BURST_WINDOWS = 4
};

/* From short to long. */
extern const int64_t burst_window_s[BURST_WINDOWS];

typedef struct {
    int64_t end_ns, requests, max_requests;
} BurstWindow;

typedef struct {
    int64_t arrivals, first_ns, last_ns;
    int64_t tied;
    double squared_gaps_s2;
    BurstWindow windows[BURST_WINDOWS]; /* end to end, from the first arrival */
} Burstiness;

void burstiness_add(Burstiness *burstiness, int64_t arrival_ns);

/* The gaps' standard deviation over their mean: 0 is even, 1 is Poisson. NaN with no span. */
double burstiness_gap_cv(const Burstiness *burstiness);

#endif
