/* Values that vLLM 0.19.0's own scheduler and prefix-cache tests state, restated as traces. */
#include "tests/reference/worked.h"

/* vLLM's count includes its null block. */
static Trial vllm_trial(int64_t num_blocks)
{
    Trial trial = trial_of(num_blocks - 1);
    trial.config.engine.block_size = 16;
    return trial;
}

/* The clock then counts the tokens that were scheduled. */
static void charge_a_second_a_token(Trial *trial)
{
    trial->config.step = (KvsimStepModel){.token_s = 1};
}

static void partial_prefills_share_the_budget(void **state)
{
    Trial trial = vllm_trial(200);
    trial.config.engine.long_prefill_token_threshold = 400;
    charge_a_second_a_token(&trial);
    trial_add(*state, &trial, 0, 800, 2);
    trial_add(*state, &trial, 0, 800, 2);
    trial_add(*state, &trial, 0, 800, 1);
    /* Steps of (400, 400, 224), (400, 400, 224) and (1, 1, 352). */
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_int_equal(replay.result->steps, 3);
    assert_served(replay.outcomes[0], 2048, 2402, 0, 0);
    assert_served(replay.outcomes[1], 2048, 2402, 0, 0);
    assert_served(replay.outcomes[2], 2402, 2402, 0, 0);
}

static void short_prompts_do_not_overtake_one_that_misses_the_budget(void **state)
{
    for (int chunked = 0; chunked <= 1; chunked++) {
        Trial trial = vllm_trial(200);
        trial.config.engine.enable_chunked_prefill = chunked;
        trial_add(*state, &trial, 0, 800, 1);
        trial_add(*state, &trial, 0, 800, 1);
        trial_add(*state, &trial, 0, 10, 1);
        trial_add(*state, &trial, 0, 10, 1);
        const TrialReplay replay = worked_replay(*state, &trial);
        for (int32_t i = 0; i < trial.count; i++) {
            assert_int_equal(replay.outcomes[i].scheduled_ns, i < 1 + chunked ? 0 : NS_PER_S);
        }
    }
}

static void first_decode_in_a_full_pool_preempts_the_second_request(void **state)
{
    Trial trial = vllm_trial(11);
    trial.config.engine.enable_prefix_caching = false;
    trial_add(*state, &trial, 0, 80, 2);
    trial_add(*state, &trial, 0, 80, 2);
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 2, 0, 0);
    assert_served(replay.outcomes[1], 1, 3, 1, 0);
    assert_int_equal(replay.result->recomputed_tokens, 80);
}

static void urgent_request_preempts_an_older_one(void **state)
{
    Trial trial = vllm_trial(5);
    trial.config.engine.priority_scheduling = true;
    trial_add(*state, &trial, 0, 30, 3)->priority = 1;
    trial_add(*state, &trial, 1, 32, 2)->priority = 0;
    /* Step 3 runs only the second, so the first gets its third token in step 4. */
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 4, 1, 0);
    assert_served(replay.outcomes[1], 2, 3, 0, 0);
}

static void shared_blocks_join_the_free_queue_last(void **state)
{
    Trial trial = vllm_trial(11);
    trial_add_named(*state, &trial, 0, 55, 1, "abc");
    trial_add_named(*state, &trial, 0, 53, 1, "abc");
    assert_int_equal(worked_replay(*state, &trial).outcomes[1].cached_tokens, 48);
    /* The queue is 6 7 8 9 10 4 5 3 2 1: seven empty blocks, then c, b and a. */
    for (int32_t taken = 7; taken <= 10; taken++) {
        assert_int_equal(worked_survivors(*state, &trial, taken, "abc"), 10 - taken);
    }
}

static void blocks_are_evicted_by_release_and_deepest_first(void **state)
{
    Trial trial = vllm_trial(11);
    trial_add_named(*state, &trial, 0, 87, 1, "abcde");
    trial_add_named(*state, &trial, 0, 48, 1, "xyz");
    /* The queue is 10 6 5 4 3 2 1 9 8 7: two empty blocks, then e to a, then z to x. */
    for (int32_t taken = 2; taken <= 10; taken++) {
        assert_int_equal(worked_survivors(*state, &trial, taken, "abcde"), MAX(7 - taken, 0));
        assert_int_equal(worked_survivors(*state, &trial, taken, "xyz"), MIN(10 - taken, 3));
    }
    trial_add_named(*state, &trial, 2, 35, 1, "ab");
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_int_equal(replay.outcomes[2].cached_tokens, 32);
    assert_int_equal(replay.result->evictions, 0);
}

static void equal_prompts_in_one_step_are_computed_once(void **state)
{
    Trial trial = vllm_trial(200);
    trial.config.engine.async_scheduling = true;
    trial_add_named(*state, &trial, 0, 100, 3, "abcdefg");
    trial_add_named(*state, &trial, 0, 100, 3, "abcdefg");
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 3, 0, 0);
    assert_served(replay.outcomes[1], 1, 3, 0, 96);
}

static void async_schedules_nothing_past_max_tokens(void **state)
{
    const int32_t outputs[] = {1, 2, 3, 5};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        Trial trial = vllm_trial(200);
        trial.config.engine.async_scheduling = true;
        charge_a_second_a_token(&trial);
        trial_add(*state, &trial, 0, 10, 100)->max_tokens = outputs[i];
        const TrialReplay replay = worked_replay(*state, &trial);
        assert_served(replay.outcomes[0], 10, 10 + outputs[i] - 1, 0, 0);
        assert_int_equal(replay.result->steps, outputs[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(partial_prefills_share_the_budget),
        ARENA_TEST(short_prompts_do_not_overtake_one_that_misses_the_budget),
        ARENA_TEST(first_decode_in_a_full_pool_preempts_the_second_request),
        ARENA_TEST(urgent_request_preempts_an_older_one),
        ARENA_TEST(shared_blocks_join_the_free_queue_last),
        ARENA_TEST(blocks_are_evicted_by_release_and_deepest_first),
        ARENA_TEST(equal_prompts_in_one_step_are_computed_once),
        ARENA_TEST(async_schedules_nothing_past_max_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
