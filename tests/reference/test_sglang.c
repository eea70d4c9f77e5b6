/* SGLang's scheduler: cases worked out from its rules, and the engine against the reference
 * simulator on seeded trials. Steps take a second, and pages are one token. */
#include "tests/reference/difference.h"
#include "tests/reference/property.h"
#include "tests/reference/random_draws.h"
#include "tests/reference/reference_sglang.h"
#include "tests/reference/worked.h"

enum {
    TRIALS = 1500,
    MIN_TIMES_REACHED = 50
};

static Trial sglang_trial(int64_t pool_tokens, int32_t chunk_tokens)
{
    Trial trial = trial_of(pool_tokens);
    trial.config.scheduler = KVSIM_SCHEDULER_SGLANG;
    trial.config.sglang.schedule_conservativeness = 1;
    trial.config.engine.block_size = 1;
    trial.config.engine.max_num_batched_tokens = chunk_tokens;
    trial.config.engine.reuse_empty_blocks_first = true;
    return trial;
}

static const char *difference_from_rules(Arena *arena, const Trial *trial, void *corners)
{
    const TrialReplay reference = reference_sglang_replay(arena, trial, corners);
    const TrialReplay engine = trial_try(arena, trial, (TrialWatch){0});
    return difference_in_outcomes(arena, &engine, &reference);
}

static const KvsimOutcome *outcomes_of(Arena *arena, const Trial *trial)
{
    const char *difference = difference_from_rules(arena, trial, &(SglangCorners){0});
    if (difference != NULL) {
        trial_fail(arena, trial, difference);
    }
    return trial_replay(arena, trial).outcomes;
}

static void a_prefill_stalls_every_decode(void **state)
{
    Trial trial = sglang_trial(100, 8);
    trial_add(*state, &trial, 0, 4, 4);
    trial_add(*state, &trial, 1.5, 4, 2);
    const KvsimOutcome *outcomes = outcomes_of(*state, &trial);
    assert_served(outcomes[0], 1, 5, 0, 0); /* no token from 2 to 3 */
    assert_served(outcomes[1], 3, 4, 0, 0);
}

static void chunks_run_back_to_back_unless_they_are_mixed(void **state)
{
    Trial trial = sglang_trial(100, 8);
    trial_add(*state, &trial, 0, 4, 3);
    trial_add(*state, &trial, 0.5, 20, 1);
    trial_add(*state, &trial, 0.5, 3, 1);
    const KvsimOutcome *outcomes = outcomes_of(*state, &trial); /* 8, 8, then 4 + 3 */
    assert_served(outcomes[0], 1, 6, 0, 0);
    assert_served(outcomes[1], 4, 4, 0, 0);
    assert_served(outcomes[2], 4, 4, 0, 0);

    trial.config.sglang.enable_mixed_chunk = true;
    outcomes = outcomes_of(*state, &trial); /* a decode and 7, twice; 6 + 2; then 1 */
    assert_served(outcomes[0], 1, 3, 0, 0);
    assert_served(outcomes[1], 4, 4, 0, 0);
    assert_served(outcomes[2], 5, 5, 0, 0);
}

static void prompts_share_single_tokens_but_not_within_a_batch(void **state)
{
    Trial trial = sglang_trial(100, 16);
    trial_add_named(*state, &trial, 0, 5, 1, "abcde");
    trial_add_named(*state, &trial, 0, 5, 1, "abcde");
    trial_add_named(*state, &trial, 5, 5, 1, "abcxy");
    trial_add_named(*state, &trial, 7, 5, 1, "abcde");
    const KvsimOutcome *outcomes = outcomes_of(*state, &trial);
    assert_served(outcomes[1], 1, 1, 0, 0);
    assert_served(outcomes[2], 6, 6, 0, 3);
    assert_served(outcomes[3], 8, 8, 0, 4); /* the last token is always computed */
}

/* The first request holds 4 tokens, and 0.7 x 9 more are kept for it. The second needs
 * 10 + 10 + 1, so it enters a pool of 32 and not one of 31. */
static void a_prompt_waits_unless_there_is_room_for_the_outputs(void **state)
{
    Trial trial = sglang_trial(32, 16);
    trial_add(*state, &trial, 0, 4, 10);
    trial_add(*state, &trial, 0.5, 10, 10);
    assert_served(outcomes_of(*state, &trial)[1], 2, 11, 0, 0);
    trial.config.engine.kv_blocks = 31;
    assert_served(outcomes_of(*state, &trial)[1], 11, 20, 0, 0);

    /* What is kept follows the limit that a client sends, and not the output that it gets. */
    trial.config.engine.kv_blocks = 32;
    trial.requests[0].max_tokens = 12;
    assert_served(outcomes_of(*state, &trial)[1], 11, 20, 0, 0);
}

/* With almost nothing kept, both start, and hold 23 of 24 tokens when each has generated 8. */
static void retraction_takes_the_longer_prompt_and_keeps_its_output(void **state)
{
    Trial trial = sglang_trial(24, 16);
    trial.config.sglang.schedule_conservativeness = 0.01;
    trial_add(*state, &trial, 0, 4, 12);
    trial_add(*state, &trial, 0.5, 5, 12);
    const KvsimOutcome *outcomes = outcomes_of(*state, &trial);
    assert_served(outcomes[0], 1, 13, 0, 0);
    assert_served(outcomes[1], 2, 17, 1, 0);
}

static void under_overlap_every_request_rides_a_wasted_decode(void **state)
{
    Trial trial = sglang_trial(100, 8);
    trial_add(*state, &trial, 0, 4, 1);
    trial_add(*state, &trial, 0.5, 4, 1);
    assert_served(outcomes_of(*state, &trial)[1], 2, 2, 0, 0);
    trial.config.engine.async_scheduling = true;
    assert_served(outcomes_of(*state, &trial)[1], 3, 3, 0, 0);
}

/* Keeps the trial's requests and step times. Every request can finish alone. */
/* A step holds two prompts. In order of arrival, the two that start alike share the first step. */
static void lpm_holds_back_a_prompt_that_starts_like_an_earlier_one(void **state)
{
    Trial trial = sglang_trial(1000, 80);
    trial.config.policy = "lru:order=longest-prefix";
    static const char *const names[] = {"abcde", "abcdx", "pqrst"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        trial_name(*state, trial_add(*state, &trial, 0, 40, 1), names[i], 8);
    }
    const KvsimOutcome *outcomes = trial_replay(*state, &trial).outcomes;
    assert_served(outcomes[1], 2, 2, 0, 32);
    assert_served(outcomes[2], 1, 1, 0, 0);

    trial_name(*state, &trial.requests[1], "abcxy", 8); /* 24 tokens in common are too few */
    outcomes = trial_replay(*state, &trial).outcomes;
    assert_served(outcomes[1], 1, 1, 0, 0);
    assert_served(outcomes[2], 2, 2, 0, 0);
}

static void on_one_sglang_replica(Arena *arena, Trial *trial, void *context)
{
    (void)context;
    KvsimConfig *config = &trial->config;
    gsl_rng *random = random_stream(arena, config->seed, "trial sglang", 0);
    const KvsimEngine drawn = config->engine;
    int32_t longest_tokens = 0;
    for (int32_t i = 0; i < trial->count; i++) {
        KvsimRequest *request = &trial->requests[i];
        request->arrival_ns = request->follows ? request[-1].arrival_ns : request->arrival_ns;
        request->follows = false;
        request->adapter = 0;
        request->priority = 0;
        longest_tokens = MAX(longest_tokens, request->prompt_tokens + request->output_tokens);
    }
    config->policy = "lru";
    config->fleet = (KvsimFleet){.replicas = 1, .router = "round-robin"};
    config->scheduler = KVSIM_SCHEDULER_SGLANG;
    config->engine = (KvsimEngine){
        .block_size = drawn.block_size,
        .kv_blocks = MAX(drawn.kv_blocks, ceil_div(longest_tokens, drawn.block_size) + 1),
        .max_num_seqs = drawn.max_num_seqs,
        .max_num_batched_tokens = drawn.enable_chunked_prefill
                                      ? MAX(drawn.max_num_batched_tokens, drawn.block_size)
                                      : INT16_MAX,
        .max_model_len = drawn.max_model_len,
        .enable_prefix_caching = drawn.enable_prefix_caching,
        .enable_chunked_prefill = drawn.enable_chunked_prefill,
        .async_scheduling = drawn.async_scheduling,
        .scheduler_reserve_full_isl = true,
        .reuse_empty_blocks_first = true};
    config->sglang.schedule_conservativeness = chance(random, 0.5) ? 1 : 0.05;
    config->sglang.max_prefill_tokens = sometimes(random, 0.3, 1, 4 * drawn.block_size);
    config->sglang.prefill_max_requests = sometimes(random, 0.2, 1, 2);
    config->sglang.enable_mixed_chunk = chance(random, 0.2) && drawn.enable_chunked_prefill;
}

static void the_engine_agrees_with_the_reference(void **state)
{
    SglangCorners corners = {0};
    property_holds(*state, (Property){on_one_sglang_replica, difference_from_rules, &corners},
                   TRIALS);
    const int64_t times[] = {corners.cut_prompts,      corners.stalled_decodes,
                             corners.reserve_refusals, corners.retractions,
                             corners.duplicate_pages,  corners.hits,
                             corners.wasted_decodes};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_in_range(times[i], MIN_TIMES_REACHED, INT64_MAX - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_prefill_stalls_every_decode),
        ARENA_TEST(chunks_run_back_to_back_unless_they_are_mixed),
        ARENA_TEST(prompts_share_single_tokens_but_not_within_a_batch),
        ARENA_TEST(a_prompt_waits_unless_there_is_room_for_the_outputs),
        ARENA_TEST(retraction_takes_the_longer_prompt_and_keeps_its_output),
        ARENA_TEST(under_overlap_every_request_rides_a_wasted_decode),
        ARENA_TEST(lpm_holds_back_a_prompt_that_starts_like_an_earlier_one),
        ARENA_TEST(the_engine_agrees_with_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
