/* TensorRT-LLM's scheduler, in cases worked out from its rules. Steps take a second, and blocks are
 * four tokens. */
#include "tests/reference/difference.h"
#include "tests/reference/worked.h"

static Trial trtllm_trial(int64_t kv_blocks, KvsimCapacityPolicy policy)
{
    Trial trial = trial_of(kv_blocks);
    trial.config.scheduler = KVSIM_SCHEDULER_TRTLLM;
    trial.config.trtllm_capacity_policy = policy;
    trial.config.engine.reuse_empty_blocks_first = true;
    return trial;
}

static const KvsimOutcome *outcomes_of(Arena *arena, const Trial *trial)
{
    Trial stepped = *trial;
    stepped.config.plain_walk = true;
    const TrialReplay fast = trial_replay(arena, trial);
    const TrialReplay plain = trial_replay(arena, &stepped);
    const char *difference = difference_in_results(arena, &fast, &plain);
    if (difference != NULL) {
        trial_fail(arena, trial, difference);
    }
    return fast.outcomes;
}

/* The requests grow to 4 and 3 blocks. */
static Trial two_growing_requests(Arena *arena, int64_t kv_blocks, KvsimCapacityPolicy policy)
{
    Trial trial = trtllm_trial(kv_blocks, policy);
    trial_add(arena, &trial, 0, 8, 9);
    trial_add(arena, &trial, 0, 4, 9);
    return trial;
}

static void by_default_a_request_starts_only_if_all_can_finish(void **state)
{
    Trial trial = two_growing_requests(*state, 6, KVSIM_GUARANTEED_NO_EVICT);
    assert_served(outcomes_of(*state, &trial)[0], 1, 9, 0, 0);
    assert_served(outcomes_of(*state, &trial)[1], 10, 18, 0, 0);
    trial.config.engine.kv_blocks = 7;
    assert_served(outcomes_of(*state, &trial)[1], 1, 9, 0, 0);

    /* Room is kept for the limit that a client sends: here for a fifth block, which is never used.
     */
    trial.requests[0].max_tokens = 13;
    assert_served(outcomes_of(*state, &trial)[1], 10, 18, 0, 0);
}

static void a_request_that_does_not_fit_holds_back_those_behind_it(void **state)
{
    Trial trial = two_growing_requests(*state, 6, KVSIM_GUARANTEED_NO_EVICT);
    trial_add(*state, &trial, 0, 2, 1);
    assert_served(outcomes_of(*state, &trial)[2], 10, 10, 0, 0);
}

/* In the sixth step each needs a block, and there is one. The second has five tokens by then. */
static void max_utilization_pauses_the_last_request_to_start(void **state)
{
    const Trial trial = two_growing_requests(*state, 6, KVSIM_MAX_UTILIZATION);
    assert_served(outcomes_of(*state, &trial)[0], 1, 9, 0, 0);
    assert_served(outcomes_of(*state, &trial)[1], 1, 13, 1, 0);
}

static void chunks_are_whole_blocks_and_an_unchunked_prompt_must_fit_a_step(void **state)
{
    Trial trial = trtllm_trial(20, KVSIM_GUARANTEED_NO_EVICT);
    trial.config.engine.max_num_batched_tokens = 10;
    trial_add(*state, &trial, 0, 20, 1);
    assert_served(outcomes_of(*state, &trial)[0], 3, 3, 0, 0); /* 8, 8 and 4, not 10 and 10 */
    trial.config.engine.enable_chunked_prefill = false;
    assert_int_equal(outcomes_of(*state, &trial)[0].end, KVSIM_EXCEEDS_MODEL_LEN);
}

static void a_prompt_waits_a_step_for_blocks_that_another_is_computing(void **state)
{
    Trial trial = trtllm_trial(20, KVSIM_GUARANTEED_NO_EVICT);
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    assert_served(outcomes_of(*state, &trial)[0], 1, 1, 0, 0);
    assert_served(outcomes_of(*state, &trial)[1], 2, 2, 0, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(by_default_a_request_starts_only_if_all_can_finish),
        ARENA_TEST(a_request_that_does_not_fit_holds_back_those_behind_it),
        ARENA_TEST(max_utilization_pauses_the_last_request_to_start),
        ARENA_TEST(chunks_are_whole_blocks_and_an_unchunked_prompt_must_fit_a_step),
        ARENA_TEST(a_prompt_waits_a_step_for_blocks_that_another_is_computing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
