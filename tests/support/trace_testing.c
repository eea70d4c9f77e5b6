#include "tests/support/trace_testing.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

static const char *joined(Arena *arena, const TraceMessages *messages)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < messages->count; i++) {
        text_add(&text, "%s\n", messages->items[i]);
    }
    return text_string(&text);
}

static Loaded replayed(Arena *arena, const Trace *trace)
{
    const TraceFacts *facts = trace_facts(trace);
    Loaded loaded = {trace, facts, .warnings = joined(arena, &facts->warnings),
                     .notes = joined(arena, &facts->notes)};
    const KvsimSource source = trace_source(arena, trace);
    KvsimRequest request;
    KvsimError error;
    while (source.next(source.context, &request, &error) == KVSIM_NEXT_REQUEST) {
        KvsimSegment *segments = ARENA_ARRAY(arena, KvsimSegment, request.segment_count);
        for (int32_t i = 0; i < request.segment_count; i++) {
            segments[i] = request.segments[i];
        }
        request.segments = segments;
        VECTOR_PUSH(arena, &loaded.requests, request);
    }
    assert_true((int64_t)loaded.requests.count == facts->requests - facts->failed);
    return loaded;
}

static bool load_text(Arena *arena, const char *text, const TraceOptions *options, Trace **trace,
                      KvsimError *error)
{
    return trace_load_bytes(arena, "t", with_quotes(arena, text), strlen(text), options, trace,
                            error);
}

Loaded trace_of_text(Arena *arena, const char *text, TraceOptions options)
{
    Trace *trace = NULL;
    KvsimError error;
    assert_ok(load_text(arena, text, &options, &trace, &error), &error);
    return replayed(arena, trace);
}

Loaded trace_of_bytes(Arena *arena, const void *bytes, size_t length)
{
    Trace *trace = NULL;
    KvsimError error;
    assert_ok(trace_load_bytes(arena, "t", bytes, length, &(TraceOptions){0}, &trace, &error),
              &error);
    return replayed(arena, trace);
}

Loaded trace_of_path(Arena *arena, const char *path)
{
    Trace *trace = NULL;
    KvsimError error;
    assert_ok(trace_load(arena, path, &(TraceOptions){0}, &trace, &error), &error);
    return replayed(arena, trace);
}

const char *trace_refusal(Arena *arena, const char *text, TraceOptions options)
{
    Trace *trace = NULL;
    KvsimError error;
    if (load_text(arena, text, &options, &trace, &error)) {
        fail_msg("this was not refused: %.200s", text);
    }
    assert_int_equal(error.status, KVSIM_BAD_INPUT);
    return text_format(arena, "%s", error.message);
}

const char *trace_outline(Arena *arena, const Loaded *loaded)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < loaded->requests.count; i++) {
        const KvsimRequest *request = &loaded->requests.items[i];
        text_add(&text, "%s%s%.15g:%d+%d", i > 0 ? " " : "", request->follows ? ">" : "",
                 ns_to_s(request->follows ? request->think_ns : request->arrival_ns),
                 request->prompt_tokens, request->output_tokens);
    }
    return text_string(&text);
}

int32_t trace_shared_tokens(const Loaded *loaded, size_t first, size_t second)
{
    assert_true(first < loaded->requests.count && second < loaded->requests.count);
    const KvsimRequest *a = &loaded->requests.items[first];
    const KvsimRequest *b = &loaded->requests.items[second];
    int32_t shared = 0;
    for (int32_t i = 0;
         i < MIN(a->segment_count, b->segment_count) && a->segments[i].id == b->segments[i].id;
         i++) {
        shared = MIN(a->segments[i].end_token, b->segments[i].end_token);
        if (a->segments[i].end_token != b->segments[i].end_token) {
            break;
        }
    }
    return shared;
}
