/* Request streams in tests: making them from text, and reading them whole. */
#ifndef TESTS_SUPPORT_STREAMS_H
#define TESTS_SUPPORT_STREAMS_H

#include "sim/base/numbers.h"
#include "tests/support/testing.h"
#include "traces/transforms/pipeline.h"

typedef VECTOR(KvsimRequest) StreamRequests;

/* In these texts, ' stands for ". */
bool stream_read_workload(Arena *arena, const char *text, Workload *workload, KvsimError *error);
const Workload *stream_workload(Arena *arena, const char *text);
const Trace *stream_trace(Arena *arena, const char *text);

/* Also checks the contract of a source: no follower first, and the others in order. */
StreamRequests stream_drain(Arena *arena, KvsimSource source);
/* The message that the stream fails with. */
const char *stream_failure(Arena *arena, KvsimSource source);

void stream_assert_equal(StreamRequests actual, StreamRequests expected);
double stream_best_hit_rate(Arena *arena, StreamRequests requests);

#endif
