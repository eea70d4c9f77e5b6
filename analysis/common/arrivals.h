/* When a study's requests arrive, after the warm-up. A follower's time is an estimate. */
#ifndef ANALYSIS_COMMON_ARRIVALS_H
#define ANALYSIS_COMMON_ARRIVALS_H

#include "scenarios/traffic/traffic.h"
#include "traces/measures/arrival_span.h"

/* Fails if there are no requests. */
bool arrival_span(Arena *arena, const Traffic *traffic, ArrivalSpan *span, KvsimError *error);

/* Says what was left out, if anything was. */
void arrival_span_note(Notes *notes, const ArrivalSpan *span);

#endif
