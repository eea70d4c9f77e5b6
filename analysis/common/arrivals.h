/* When the requests that count arrive: those after the warm-up. A follower's time is an estimate.
 */
#ifndef ANALYSIS_COMMON_ARRIVALS_H
#define ANALYSIS_COMMON_ARRIVALS_H

#include "scenarios/traffic/traffic.h"

typedef struct {
    int64_t first_ns, last_ns;
} ArrivalSpan;

/* Fails if there are none. */
bool arrival_span(Arena *arena, const Traffic *traffic, ArrivalSpan *span, KvsimError *error);

#endif
