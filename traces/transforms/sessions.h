/* A closed loop of conversations: so many are in progress at all times, and when one ends, the next
 * of the input takes its place. Each place is one chain, for an engine in `steady_state`.
 *
 * A turn that waited for a reply keeps its pause. One with a time of its own pauses for as long as
 * it came after the reply before, as measured or else as estimated. Holds the whole input. */
#ifndef TRACES_TRANSFORMS_SESSIONS_H
#define TRACES_TRANSFORMS_SESSIONS_H

#include "traces/trace.h"
#include "traces/transforms/stream.h"

enum {
    MAX_SESSIONS = 65536,
    MAX_SESSION_REQUESTS = 5000000 /* the engine holds all of a closed loop's in memory */
};

typedef struct {
    int64_t count;
    int64_t passes;     /* multiplies the run; a conversation drawn again has a new identity */
    int64_t stagger_ns; /* the places start evenly over this; 0 is a mean conversation's pauses */
    const Trace *trace; /* says whose sub-agent a session is; may be NULL */
} SessionLoop;

KvsimSource with_sessions(Arena *arena, KvsimSource input, SessionLoop settings);

#endif
