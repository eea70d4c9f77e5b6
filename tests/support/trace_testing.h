/* Loading a trace from a string, for tests of the readers. */
#ifndef TESTS_SUPPORT_TRACE_TESTING_H
#define TESTS_SUPPORT_TRACE_TESTING_H

#include "tests/support/testing.h"
#include "traces/trace.h"

typedef struct {
    const Trace *trace;
    const TraceFacts *facts;
    VECTOR(KvsimRequest) requests; /* as replayed, each with its own copy of its segments */
    const char *warnings, *notes;  /* a line each */
} Loaded;

#define OPTIONS(...) ((TraceOptions){__VA_ARGS__})
#define NO_OPTIONS OPTIONS(0)

/* Each fails the test unless the trace loads. A text's ' stands for ", to spare the escapes. */
Loaded trace_of_text(Arena *arena, const char *text, TraceOptions options);
Loaded trace_of_bytes(Arena *arena, const void *bytes, size_t length);
Loaded trace_of_path(Arena *arena, const char *path);

/* The message of a trace that must be refused as bad input. The file is named "t". */
const char *trace_refusal(Arena *arena, const char *text, TraceOptions options);

/* "0.5:10+3 >2:20+4": the arrival in seconds, or '>' and the think time; the prompt; the output. */
const char *trace_outline(Arena *arena, const Loaded *loaded);
#define assert_reads(arena, text, options, outline)                                                \
    assert_string_equal(trace_outline(arena, (Loaded[]){trace_of_text(arena, text, options)}),     \
                        outline)
/* How many tokens two of its requests share, by the rule of KvsimSegment. */
int32_t trace_shared_tokens(const Loaded *loaded, size_t first, size_t second);

#endif
