/* What a report draws of one replay, in a size that does not grow with the trace: a timeline, and
 * the whole curve of each time that requests see. */
#ifndef ANALYSIS_STUDIES_RUN_WATCH_SERIES_H
#define ANALYSIS_STUDIES_RUN_WATCH_SERIES_H

#include "sim/base/json.h"

typedef struct SeriesRecorder SeriesRecorder;

/* `also` is told of each request's end too, and may be NULL. */
NEVER_NULL SeriesRecorder *run_series_create(Arena *arena, const KvsimConfig *config,
                                             const KvsimObserver *also);
KvsimObserver run_series_observer(SeriesRecorder *recorder);
/* Adds "timeline", "curves" and, of a disaggregated fleet, "prefill_timeline" to a run. */
void run_series_to_json(Arena *arena, const SeriesRecorder *recorder, cJSON *run);

#endif
