/* A sweep replays every point of a grid under each policy. Its result is the same on any number of
 * threads, after any interruption, and from merged shards. */
#ifndef ANALYSIS_STUDIES_SWEEP_SWEEP_H
#define ANALYSIS_STUDIES_SWEEP_SWEEP_H

#include "analysis/common/stored.h"

/* Hears of what belongs to this attempt and not to the result: that it resumed. */
typedef void Aside(Arena *arena, const char *sentence);

/* `aside` may be NULL. */
bool sweep_study(const Study *study, Aside *aside, cJSON **result, KvsimError *error);

bool merge_study(const Study *study, cJSON **result, KvsimError *error);
/* The same on results that are in memory, of which there is at least one. They may hold anything.
 */
bool merge_results(Arena *arena, const StoredResult *parts, size_t count, cJSON **result,
                   KvsimError *error);

#endif
