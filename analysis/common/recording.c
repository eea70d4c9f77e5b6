#include "analysis/common/recording.h"

#include "traces/transforms/stream.h"

static const size_t MAX_RECORDED_BYTES = (size_t)128 << 20;

struct Recording {
    const Traffic *traffic;
    bool is_whole;
    VECTOR(KvsimRequest) requests;
    VECTOR(KvsimSegment) segments; /* of each request in turn */
};

typedef struct {
    const Recording *recording;
    size_t request, segment;
} Playback;

static void record(Arena *arena, Recording *recording, const KvsimRequest *request)
{
    VECTOR_PUSH(arena, &recording->requests, *request);
    for (int32_t i = 0; i < request->segment_count; i++) {
        VECTOR_PUSH(arena, &recording->segments, request->segments[i]);
    }
}

static size_t recorded_bytes(const Recording *recording)
{
    return recording->requests.count * sizeof(KvsimRequest) +
           recording->segments.count * sizeof(KvsimSegment);
}

bool recording_create(Arena *arena, const Traffic *traffic, const Recording **recording,
                      KvsimError *error)
{
    Recording *fresh = ARENA_NEW(arena, Recording);
    Arena *scratch = arena_child(arena);
    const KvsimSource source = traffic_timed_source(scratch, traffic);
    KvsimRequest request = {0};
    KvsimNext next = KVSIM_NEXT_REQUEST;
    VECTOR_RESERVE(arena, &fresh->segments, 1);
    while (recorded_bytes(fresh) < MAX_RECORDED_BYTES &&
           (next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        record(arena, fresh, &request);
    }
    arena_destroy(scratch);
    fresh->traffic = traffic;
    fresh->is_whole = next == KVSIM_NEXT_END;
    if (!fresh->is_whole) {
        arena_free(fresh->requests.items);
        arena_free(fresh->segments.items);
    }
    *recording = fresh;
    return next != KVSIM_NEXT_ERROR;
}

static KvsimNext play_next(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    Playback *playback = context;
    const Recording *recording = playback->recording;
    if (playback->request == recording->requests.count) {
        return KVSIM_NEXT_END;
    }
    *request = recording->requests.items[playback->request++];
    request->segments = &recording->segments.items[playback->segment];
    playback->segment += (size_t)request->segment_count;
    return KVSIM_NEXT_REQUEST;
}

static bool play_again(void *context, KvsimError *error)
{
    (void)error;
    Playback *playback = context;
    *playback = (Playback){.recording = playback->recording};
    return true;
}

KvsimSource recording_source(Arena *arena, const void *recording)
{
    const Recording *kept = recording;
    if (!kept->is_whole) {
        return traffic_timed_source(arena, kept->traffic);
    }
    Playback *playback = ARENA_NEW(arena, Playback);
    playback->recording = recording;
    return (KvsimSource){playback, play_next, play_again};
}
