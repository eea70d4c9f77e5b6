/* The last step of `sweep` and of `merge`, which is what makes their results the same. */
#ifndef ANALYSIS_STUDIES_SWEEP_CONCLUDE_H
#define ANALYSIS_STUDIES_SWEEP_CONCLUDE_H

#include "analysis/common/study.h"

/* Takes a result that has its "config", "axes" and "points". Adds the notes, the summary and,
 * unless it is a shard, the annotations. A whole sweep fails if no point ran. */
bool sweep_conclude(Arena *arena, cJSON *result, KvsimError *error);

#endif
