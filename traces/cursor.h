/* What a loaded trace holds, and one pass over it. For traces/ only: others use trace.h. */
#ifndef TRACES_CURSOR_H
#define TRACES_CURSOR_H

#include "traces/identity.h"
#include "traces/store.h"
#include "traces/trace.h"

struct Trace {
    TraceFacts facts;
    Store store; /* in the order of replay */
    IdentityRules rules;
    Map adapter_names;
    Map top_sessions;         /* of sub-agents */
    int32_t *replica_numbers; /* of named replicas, by first appearance */
};

typedef struct {
    Arena *arena;
    const Trace *trace;
    StoreCursor rows;
    Identity identity;
    KvsimRequest blank; /* as for ROW_EMPTY */
} TraceCursor;

NEVER_NULL TraceCursor *trace_cursor_create(Arena *arena, const Trace *trace);
/* The next row, failed or not. */
KvsimNext trace_cursor_next(TraceCursor *cursor, KvsimRequest *request, KvsimError *error);

#endif
