/* How long conversations take: from the first turn's arrival to the last one's end. One counts if
 * all of its turns completed, after the warm-up. A zeroed log is empty. */
#ifndef SIM_METRICS_SESSIONS_H
#define SIM_METRICS_SESSIONS_H

#include "sim/base/map.h"
#include "sim/base/quantiles.h"
#include "sim/base/slab.h"

typedef struct {
    /* Nothing says that a turn is the last. To keep memory level, a conversation is taken to be
     * over once some 32,768 others have had a turn since its own, unless `keeps_all`. */
    Map recent, older;
    bool keeps_all;
    Slab open;
    Sample *duration_ns;
} SessionLog;

/* For the last attempt of a request that has a session. Returns its think time: how long it came
 * after the turn that it waited for, or 0. */
int64_t session_log_add(Arena *arena, SessionLog *log, const KvsimOutcome *outcome);
KvsimSessionResult session_log_summarize(Arena *arena, SessionLog *log);

#endif
