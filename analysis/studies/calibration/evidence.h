/* What a real server measured, and the replays that can be held against it: either one trace with
 * timings for some of its requests, or several loads with a few summary figures each. */
#ifndef ANALYSIS_STUDIES_CALIBRATION_EVIDENCE_H
#define ANALYSIS_STUDIES_CALIBRATION_EVIDENCE_H

#include "analysis/studies/calibration/correction.h"
#include "sim/base/map.h"

/* Of one request. What is unknown is NaN. */
typedef struct {
    double queue_delay_s, ttft_s, latency_s;
    int32_t prompt_tokens, output_tokens;
} Timing;

/* A summary of a run, by its key in a result: "latency_s.p95". */
typedef struct {
    const char *key;
    double value;
} ObservedFigure;

/* One replay's worth of evidence. */
typedef struct {
    const char *load; /* the options that set it apart, as typed; may be empty */
    Plan plan;
    VECTOR(ObservedFigure) figures;
    VECTOR(Timing) timings;
    Map timing_of_row;
} Measurement;

typedef VECTOR(Measurement) Evidence;

/* The simulated side of a measurement, in the same order. */
typedef struct {
    double *figures;
    Timing *timings;
    bool pool_filled;
} Simulated;

/* From --observed, or else from the trace's rows within --rows. There is at least one measurement.
 */
bool evidence_read(Arena *arena, const Scenario *scenario, Notes *notes, Evidence *evidence,
                   KvsimError *error);

/* The summary figures whose key contains this. */
size_t evidence_count_figures(const Evidence *evidence, const char *part);

/* The scenario for a result to echo: with its defaults resolved, unless they may differ by load. */
const Scenario *evidence_scenario(Arena *arena, const Evidence *evidence, const Scenario *scenario);

/* Replays under the plan's first policy. `correction` may be NULL. Threads may share a measurement.
 */
bool measurement_replay(Arena *arena, const Measurement *measurement, const Correction *correction,
                        Simulated *simulated, KvsimError *error);

/* NaN for a request of one token. */
double timing_tpot_s(const Timing *timing);

#endif
