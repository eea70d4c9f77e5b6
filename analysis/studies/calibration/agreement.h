/* How well replays agree with what was measured. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_AGREEMENT_H
#define ANALYSIS_STUDIES_CALIBRATION_AGREEMENT_H

#include "analysis/studies/calibration/evidence.h"

/* Appends to the array `figures` an object for each comparison: {"load", "figure", "observed",
 * "simulated", "error"}. The error is relative and signed. For a trace's timings, the figures are
 * the mean and percentiles of ttft_s, tpot_s and latency_s, and "latency_s.per_request" and the
 * like, which have only an error: the mean of each request's own, unsigned. */
void agreement_add(Arena *arena, const Measurement *measurement, const Simulated *simulated,
                   cJSON *figures);

/* The timed requests that the replay did not complete. */
int64_t agreement_unserved(const Measurement *measurement, const Simulated *simulated);

#endif
