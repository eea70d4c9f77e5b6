/* The finished points of a sweep that is under way, so that it can resume. The file is JSON Lines:
 * a heading, then {"sweep": key, "point": {...}} for each point as it ends. A line that was cut
 * short is dropped, and the lines of other sweeps are passed over. */
#ifndef ANALYSIS_STUDIES_SWEEP_CHECKPOINT_H
#define ANALYSIS_STUDIES_SWEEP_CHECKPOINT_H

#include "sim/base/json.h"

typedef struct Checkpoint Checkpoint;

typedef struct {
    const char *path;
    const char *key;
    const cJSON **points; /* those that the file holds are filled in, by their "index" */
    size_t point_count;
    size_t foreign_count; /* set to the number of other sweeps' points */
} CheckpointContents;

/* Makes the file if need be, and holds it against other processes until the arena ends. It then
 * removes one that has no point in it. */
bool checkpoint_open(Arena *arena, CheckpointContents *contents, Checkpoint **opened,
                     KvsimError *error);
/* From any thread. `point` is one line of JSON. */
bool checkpoint_add(Checkpoint *checkpoint, Arena *scratch, const char *point, KvsimError *error);

#endif
