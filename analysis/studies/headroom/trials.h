/* Tests the advice: replays the worst stretch for each reaction window with the watermarks off and
 * on. All that came before the stretch is replayed as a warm-up. */
#ifndef ANALYSIS_STUDIES_HEADROOM_TRIALS_H
#define ANALYSIS_STUDIES_HEADROOM_TRIALS_H

#include "analysis/studies/headroom/demand.h"

/* Adds an entry to `trials` for each window, start and setting of the watermarks. The starts are
 * "warm", "cold" (an empty replica takes the place of the one that grew) and, with several
 * replicas, "skewed" (that replica is sent more than its share). Marks of 0 are tried off only. */
bool trials_run(Arena *arena, const Plan *plan, const ReplicaDemand *demand,
                const KvsimWatermarks *watermarks, Progress progress, cJSON *trials,
                KvsimError *error);

#endif
