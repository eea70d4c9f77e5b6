#include "tests/support/streams.h"

#include <string.h>

#include "traces/measures/sharing.h"
#include "traces/transforms/stream.h"

bool stream_read_workload(Arena *arena, const char *text, Workload *workload, KvsimError *error)
{
    cJSON *document = NULL;
    assert_ok(json_parse(arena, "test", with_quotes(arena, text), strlen(text), &document, error),
              error);
    return workload_read(arena, document, workload, error);
}

const Workload *stream_workload(Arena *arena, const char *text)
{
    KvsimError error;
    Workload *workload = ARENA_NEW(arena, Workload);
    assert_ok(stream_read_workload(arena, text, workload, &error), &error);
    return workload;
}

const Trace *stream_trace(Arena *arena, const char *text)
{
    KvsimError error;
    Trace *trace = NULL;
    assert_ok(trace_load_bytes(arena, "test", with_quotes(arena, text), strlen(text),
                               &(TraceOptions){0}, &trace, &error),
              &error);
    return trace;
}

StreamRequests stream_drain(Arena *arena, KvsimSource source)
{
    StreamRequests requests = {0};
    KvsimError error;
    KvsimRequest request;
    KvsimNext next;
    int64_t latest_ns = 0;
    while ((next = source_next(&source, &request, &error)) == KVSIM_NEXT_REQUEST) {
        assert_true(request.follows ? requests.count > 0 : request.arrival_ns >= latest_ns);
        latest_ns = request.follows ? latest_ns : request.arrival_ns;
        if (request.segment_count > 0) {
            request = request_hold(arena, &request)->request;
        }
        VECTOR_PUSH(arena, &requests, request);
    }
    assert_ok(next == KVSIM_NEXT_END, &error);
    return requests;
}

const char *stream_failure(Arena *arena, KvsimSource source)
{
    KvsimError *error = ARENA_NEW(arena, KvsimError);
    KvsimRequest request;
    KvsimNext next;
    do {
        next = source_next(&source, &request, error);
    } while (next == KVSIM_NEXT_REQUEST);
    assert_int_equal(next, KVSIM_NEXT_ERROR);
    return error->message;
}

static void assert_same_request(const KvsimRequest *actual, const KvsimRequest *expected)
{
    assert_int_equal(actual->id, expected->id);
    assert_int_equal(actual->arrival_ns, expected->arrival_ns);
    assert_int_equal(actual->prompt_tokens, expected->prompt_tokens);
    assert_int_equal(actual->output_tokens, expected->output_tokens);
    assert_int_equal(actual->max_tokens, expected->max_tokens);
    assert_int_equal(actual->priority, expected->priority);
    assert_int_equal(actual->replica, expected->replica);
    assert_int_equal(actual->session, expected->session);
    assert_int_equal(actual->adapter, expected->adapter);
    assert_int_equal(actual->follows, expected->follows);
    assert_int_equal(actual->think_ns, expected->think_ns);
    assert_int_equal(actual->warmup, expected->warmup);
    assert_int_equal(actual->has_observed, expected->has_observed);
    if (expected->has_observed) {
        assert_int_equal(actual->observed.queue_delay_ns, expected->observed.queue_delay_ns);
        assert_int_equal(actual->observed.ttft_ns, expected->observed.ttft_ns);
        assert_int_equal(actual->observed.latency_ns, expected->observed.latency_ns);
        assert_int_equal(actual->observed.cached_tokens, expected->observed.cached_tokens);
    }
    assert_int_equal(actual->segment_count, expected->segment_count);
    for (int32_t i = 0; i < expected->segment_count; i++) {
        assert_int_equal(actual->segments[i].id, expected->segments[i].id);
        assert_int_equal(actual->segments[i].end_token, expected->segments[i].end_token);
    }
}

void stream_assert_equal(StreamRequests actual, StreamRequests expected)
{
    assert_true(actual.count == expected.count);
    for (size_t i = 0; i < expected.count; i++) {
        assert_same_request(&actual.items[i], &expected.items[i]);
    }
}

double stream_best_hit_rate(Arena *arena, StreamRequests requests)
{
    Sharing sharing = {.arena = arena};
    for (size_t i = 0; i < requests.count; i++) {
        sharing_add(&sharing, &requests.items[i]);
    }
    return sharing_hit_rate(&sharing);
}
