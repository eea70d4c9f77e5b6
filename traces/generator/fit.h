/* Fits a workload to recorded traffic. The workload keeps the rate and its course, the burstiness,
 * the lengths and how they go together, and how much is reused and after how long. It holds no
 * time, id or name from the trace, and none of its idle time. */
#ifndef TRACES_GENERATOR_FIT_H
#define TRACES_GENERATOR_FIT_H

#include "sim/base/json.h"

/* The source must rewind, and be in order of arrival with no followers. `time_step_ns` is the
 * coarseness of its timestamps, or 0. Traffic that all arrives at once gets no "arrivals". */
bool fit_workload(Arena *arena, const KvsimSource *source, int64_t time_step_ns, cJSON **workload,
                  KvsimError *error);

#endif
