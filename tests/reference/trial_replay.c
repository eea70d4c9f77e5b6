#include <inttypes.h>
#include <string.h>

#include "sim/base/text.h"
#include "tests/reference/trial.h"

/* So that a run that is stuck fails, rather than filling memory. */
enum {
    MAX_RECORDS = 100000
};

typedef struct {
    Arena *arena;
    const Trial *trial;
    TrialWatch watch;
    int32_t next_row;
    KvsimSegment *lent_segments;
    bool *ended;
    int64_t last_end_ns;
    TrialReplay replay;
} TrialRecorder;

/* Segments last only until the next call, so that the sanitizer sees any later use. */
static KvsimNext next_request(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    TrialRecorder *recording = context;
    arena_free(recording->lent_segments);
    recording->lent_segments = NULL;
    if (recording->next_row == recording->trial->count) {
        return KVSIM_NEXT_END;
    }
    *request = recording->trial->requests[recording->next_row++];
    if (request->segment_count > 0) {
        recording->lent_segments =
            ARENA_ARRAY(recording->arena, KvsimSegment, request->segment_count);
        request->segments = memcpy(recording->lent_segments, request->segments,
                                   (size_t)request->segment_count * sizeof(KvsimSegment));
    }
    return KVSIM_NEXT_REQUEST;
}

static bool rewind_requests(void *context, KvsimError *error)
{
    (void)error;
    ((TrialRecorder *)context)->next_row = 0;
    return true;
}

static bool record_outcome(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    TrialRecorder *recording = context;
    if (outcome->id < 0 || outcome->id >= recording->trial->count ||
        recording->ended[outcome->id]) {
        return FAIL(error, "request %" PRId64 " is unknown, or ended twice", outcome->id);
    }
    if (outcome->finish_ns < recording->last_end_ns) {
        return FAIL(error, "request %" PRId64 " was reported after one that ended later",
                    outcome->id);
    }
    recording->last_end_ns = outcome->finish_ns;
    recording->ended[outcome->id] = !outcome->will_retry;
    recording->replay.outcomes[outcome->id] = *outcome;
    return true;
}

static void record_moment(void *context, const KvsimMoment *moment)
{
    TrialRecorder *recording = context;
    if (recording->replay.moments.count < MAX_RECORDS) {
        VECTOR_PUSH(recording->arena, &recording->replay.moments, *moment);
    }
}

static int64_t record_sample(void *context, const KvsimSample *sample)
{
    TrialRecorder *recording = context;
    KvsimSample kept = *sample;
    kept.replicas = memcpy(ARENA_ARRAY(recording->arena, KvsimGauges, sample->replica_count),
                           sample->replicas, (size_t)sample->replica_count * sizeof(KvsimGauges));
    VECTOR_PUSH(recording->arena, &recording->replay.samples, kept);
    return recording->replay.samples.count < MAX_RECORDS
               ? sample->time_ns + recording->watch.sample_every_ns
               : INT64_MAX;
}

static void release_result(void *result)
{
    kvsim_result_free(result);
}

TrialReplay trial_try(Arena *arena, const Trial *trial, TrialWatch watch)
{
    TrialRecorder recording = {
        .arena = arena,
        .trial = trial,
        .watch = watch,
        .ended = ARENA_ARRAY(arena, bool, trial->count),
        .replay = {.outcomes = ARENA_ARRAY(arena, KvsimOutcome, trial->count),
                   .count = trial->count},
    };
    const KvsimSource source = {&recording, next_request, rewind_requests};
    const KvsimObserver observer = {
        .context = &recording,
        .request_ended = record_outcome,
        .moment = watch.moments ? record_moment : NULL,
        .sample = watch.sample_every_ns > 0 ? record_sample : NULL,
    };
    KvsimError error;
    KvsimResult *result = kvsim_run(&trial->config, &source, &observer, &error);
    if (result == NULL) {
        return (TrialReplay){.failure = text_format(arena, "%s", error.message)};
    }
    recording.replay.result = arena_defer(arena, release_result, result);
    for (int32_t i = 0; i < trial->count; i++) {
        if (!recording.ended[i]) {
            return (TrialReplay){.failure = text_format(arena, "request %d never ended", i)};
        }
    }
    return recording.replay;
}

TrialReplay trial_watch(Arena *arena, const Trial *trial, TrialWatch watch)
{
    const TrialReplay replay = trial_try(arena, trial, watch);
    if (replay.failure != NULL) {
        trial_fail(arena, trial, replay.failure);
    }
    return replay;
}

TrialReplay trial_replay(Arena *arena, const Trial *trial)
{
    return trial_watch(arena, trial, (TrialWatch){0});
}
