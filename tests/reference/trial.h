/* A trial is a configuration and an array of requests; a replay is what a simulator made of it. */
#ifndef TESTS_REFERENCE_TRIAL_H
#define TESTS_REFERENCE_TRIAL_H

#include "sim/base/vector.h"
#include "tests/support/testing.h"

typedef struct {
    KvsimConfig config;
    KvsimRequest *requests; /* each id is the request's place here */
    int32_t count;
} Trial;

typedef struct {
    const char *failure;    /* NULL, or why there is no result */
    KvsimOutcome *outcomes; /* by id: each request's last attempt */
    int32_t count;
    KvsimResult *result;
    VECTOR(KvsimMoment) moments;
    VECTOR(KvsimSample) samples;
} TrialReplay;

/* ---- Worked cases ---- */

/* One synchronous replica under "lru" with 4-token blocks, 1-second steps, generous limits and
 * vLLM 0.19's free queue. It has no requests yet. */
Trial trial_of(int64_t kv_blocks);
Trial trial_under(const char *policy, int64_t kv_blocks);
/* Current vLLM, at about the speed of an 8B model on an H100. */
Trial trial_of_full_size(int64_t kv_blocks);
/* The request stays valid until the next is added. */
KvsimRequest *trial_add(Arena *arena, Trial *trial, double arrival_s, int32_t prompt_tokens,
                        int32_t output_tokens);
/* Names the request's tokens with a letter for each `tokens_each` of them: "abc". */
void trial_name(Arena *arena, KvsimRequest *request, const char *letters, int32_t tokens_each);
/* Adds a request whose blocks have those names. */
KvsimRequest *trial_add_named(Arena *arena, Trial *trial, double arrival_s, int32_t prompt_tokens,
                              int32_t output_tokens, const char *letters);

/* A copy whose requests can be changed. It shares their segments. */
Trial trial_copy(Arena *arena, const Trial *trial);
/* Prints the settings and the requests, and fails the test. */
void trial_fail(Arena *arena, const Trial *trial, const char *why);

/* ---- The engine ---- */

typedef struct {
    bool moments;
    int64_t sample_every_ns; /* 0 takes no samples */
} TrialWatch;

/* Runs the engine. It is a failure too if a request does not end exactly once. */
TrialReplay trial_try(Arena *arena, const Trial *trial, TrialWatch watch);
/* The same, but a failure fails the test. */
TrialReplay trial_watch(Arena *arena, const Trial *trial, TrialWatch watch);
TrialReplay trial_replay(Arena *arena, const Trial *trial);

#endif
