/* Results that were saved, as `report`, `compare` and `merge` read them back.
 *
 * A sweep may have thousands of runs, and most of a run's JSON is detail that no table of a sweep
 * shows, such as its replicas. That is held as text where it must be written again, and else
 * dropped. */
#ifndef ANALYSIS_COMMON_STORED_H
#define ANALYSIS_COMMON_STORED_H

#include "analysis/common/study.h"

typedef struct {
    const char *path;
    const cJSON *json;
} StoredResult;

typedef enum {
    DROP_DETAIL,
    KEEP_DETAIL_AS_TEXT
} SweepDetail;

/* Reads the result that each of the study's arguments names, and checks its schema. */
bool results_load(const Study *study, SweepDetail detail, const StoredResult **results,
                  KvsimError *error);

/* Turns the detail of a sweep's point into text, which prints the same within an indented result.
 */
void sweep_point_fold(Arena *scratch, cJSON *point);
/* Appends a point that shares the members of one that outlives it. */
void sweep_point_append(Arena *arena, cJSON *points, const cJSON *point);

#endif
