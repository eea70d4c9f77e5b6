/* What a report draws of one replay, in a size that does not grow with the trace: a timeline, and
 * the whole curve of each time that requests see. */
#ifndef ANALYSIS_STUDIES_RUN_WATCH_PICTURES_H
#define ANALYSIS_STUDIES_RUN_WATCH_PICTURES_H

#include "sim/base/json.h"

typedef struct Pictures Pictures;

/* `also` is told of each request's end too, and may be NULL. */
NEVER_NULL Pictures *pictures_create(Arena *arena, const KvsimObserver *also);
KvsimObserver pictures_observer(Pictures *pictures);
/* Adds "timeline" and "curves" to a run. */
void pictures_to_json(Arena *arena, const Pictures *pictures, cJSON *run);

#endif
