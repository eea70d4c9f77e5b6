/* Tests the watermarks: replays the worst stretch for each reaction window with them off and on.
 * All that came before the stretch is replayed as a warm-up. */
#ifndef ANALYSIS_STUDIES_HEADROOM_TRIALS_H
#define ANALYSIS_STUDIES_HEADROOM_TRIALS_H

#include "analysis/studies/headroom/demand.h"

typedef enum {
    START_WARM,
    START_COLD,  /* an empty replica takes the place of the one that grew */
    START_SKEWED /* that pool is sent more than its share; needs several */
} TrialStart;

typedef struct {
    const WindowDemand *window;
    TrialStart start;
    bool watermarks_on;
    int64_t from_ns, until_ns;
    const KvsimResult *result;
} WatermarkTrial;

typedef struct {
    const FleetDemand *demand;
    const KvsimWatermarks *watermarks;
    VECTOR(WatermarkTrial) all; /* for each window, start and setting. Watermarks of 0 stay off */
} WatermarkTrials;

/* Fills `all`. */
bool trials_run(Arena *arena, WatermarkTrials *trials, Progress progress, KvsimError *error);
void trials_to_json(Arena *arena, const WatermarkTrials *trials, cJSON *list);

#endif
