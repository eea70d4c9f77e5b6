/* Counts the requests that a limit on length changes. An output that is cut short still completes,
 * so nothing else in a result shows it. */
#ifndef ANALYSIS_COMMON_LENGTH_LIMITS_H
#define ANALYSIS_COMMON_LENGTH_LIMITS_H

#include "scenarios/parse/notes.h"
#include "sim/kvsim.h"

/* Start with `{.inner = source, .max_model_len = the engine's}`. */
typedef struct {
    KvsimSource inner;
    int32_t max_model_len; /* 0 is no limit */
    int64_t long_prompts, cut_by_model, cut_by_client;
} LengthLimits;

/* The inner source's requests, counted as they pass. */
KvsimSource length_limits_source(LengthLimits *limits);
void length_limits_warn(const LengthLimits *limits, Notes *notes);

#endif
