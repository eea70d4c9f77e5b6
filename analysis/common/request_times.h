/* The times of one request that an objective can bound. */
#ifndef ANALYSIS_COMMON_REQUEST_TIMES_H
#define ANALYSIS_COMMON_REQUEST_TIMES_H

#include "scenarios/fleet/slo.h"

typedef enum {
    TIME_QUEUE_DELAY,
    TIME_TTFT,
    TIME_CLIENT_TTFT,
    TIME_TPOT,
    TIME_PREFILL,
    TIME_DECODE,
    TIME_LATENCY,
    TIME_COUNT
} RequestTime;

/* TIME_COUNT for an objective on anything else, inter-token latency included. */
RequestTime request_time_of(const Slo *slo);
/* Of a completed request; NaN for the TPOT of a single token. */
double request_time_s(RequestTime time, const KvsimOutcome *outcome);

/* From 0 to 1, which is the maximum; NaN for the mean. */
double slo_quantile(const Slo *slo);

#endif
