/* A run always ends, and each request with it, under a status that says why. */
#include <math.h>

#include "tests/reference/worked.h"

static void prompt_of_57_blocks_in_a_pool_of_50_is_rejected_and_counted(void **state)
{
    Trial trial = trial_of(50);
    trial_add(*state, &trial, 0, 57 * 4, 1);
    trial_add(*state, &trial, 0, 50 * 4, 1);
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_int_equal(replay.outcomes[0].end, KVSIM_EXCEEDS_POOL);
    assert_true(replay.outcomes[0].scheduled_ns < 0);
    assert_served(replay.outcomes[1], 1, 1, 0, 0);
    assert_int_equal(replay.result->requests.rejected, 1);
    assert_int_equal(replay.result->requests.completed, 1);
}

static void state_blocks_count_towards_what_can_never_fit(void **state)
{
    Trial trial = trial_of(5);
    trial.config.engine.state_blocks = 2;
    trial_add(*state, &trial, 0, 13, 1);
    trial_add(*state, &trial, 0, 12, 1);
    trial_add(*state, &trial, 0, 12, 2);
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_int_equal(replay.outcomes[0].end, KVSIM_EXCEEDS_POOL);
    assert_int_equal(replay.outcomes[1].end, KVSIM_COMPLETED);
    assert_int_equal(replay.outcomes[2].end, KVSIM_OUTGREW_POOL);
}

static void output_that_never_fits_runs_until_the_pool_is_full(void **state)
{
    for (int async = 0; async <= 1; async++) {
        Trial trial = trial_of(3);
        trial.config.engine.async_scheduling = async;
        trial_add(*state, &trial, 0, 10, 100);
        trial_add(*state, &trial, 0, 4, 1);
        /* Twelve tokens get KV, which yields three of output. The queue then moves on at once. */
        const TrialReplay replay = worked_replay(*state, &trial);
        assert_int_equal(replay.outcomes[0].end, KVSIM_OUTGREW_POOL);
        assert_int_equal(replay.outcomes[0].output_tokens, 3);
        assert_int_equal(replay.outcomes[0].finish_ns, 3 * NS_PER_S);
        assert_served(replay.outcomes[1], 4, 4, 0, 0);
        assert_int_equal(replay.result->output_tokens, 1);
    }
}

static void max_model_len_rejects_prompts_and_cuts_outputs(void **state)
{
    Trial trial = trial_of(50);
    trial.config.engine.max_model_len = 20;
    trial_add(*state, &trial, 0, 20, 1);
    trial_add(*state, &trial, 0, 17, 100);
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_int_equal(replay.outcomes[0].end, KVSIM_EXCEEDS_MODEL_LEN);
    assert_served(replay.outcomes[1], 1, 3, 0, 0);
    assert_int_equal(replay.outcomes[1].output_tokens, 3);
}

static void without_chunking_what_can_never_fit_a_step_is_rejected(void **state)
{
    Trial trial = trial_of(6);
    trial.config.engine.enable_chunked_prefill = false;
    trial.config.engine.max_num_batched_tokens = 10;
    trial_add(*state, &trial, 0, 11, 1);
    trial_add(*state, &trial, 0, 4, 12);
    trial_add(*state, &trial, 0, 4, 12); /* preempted when it has 13 tokens to compute again */
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_int_equal(replay.outcomes[0].end, KVSIM_EXCEEDS_MODEL_LEN);
    assert_served(replay.outcomes[1], 1, 12, 0, 0);
    assert_int_equal(replay.outcomes[2].end, KVSIM_EXCEEDS_MODEL_LEN);
    assert_int_equal(replay.outcomes[2].output_tokens, 9);
}

static void watermark_never_keeps_an_idle_replica_idle(void **state)
{
    Trial trial = trial_of(10);
    trial.config.engine.watermark = 0.9;
    trial_add(*state, &trial, 0, 20, 2);
    trial_add(*state, &trial, 0, 4, 1);
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 2, 0, 0);
    assert_served(replay.outcomes[1], 3, 3, 0, 0);
}

static void twins_of_equal_priority_do_not_preempt_each_other_for_ever(void **state)
{
    Trial trial = trial_of(5);
    KvsimEngine *engine = &trial.config.engine;
    engine->priority_scheduling = true;
    engine->scheduler_reserve_full_isl = engine->enable_prefix_caching = false;
    engine->long_prefill_token_threshold = 4;
    trial_add(*state, &trial, 0, 20, 1);
    trial_add(*state, &trial, 0, 20, 1);
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 5, 5, 0, 0);
    assert_served(replay.outcomes[1], 10, 10, 2, 0);
}

static void request_that_is_preempted_again_and_again_finishes(void **state)
{
    Trial trial = trial_of(12);
    trial.config.engine.priority_scheduling = true;
    trial_add(*state, &trial, 0, 4, 44)->priority = 1;
    for (int i = 0; i < 30; i++) {
        trial_add(*state, &trial, 8.0 * i, 12, 6);
    }
    trial.config.engine.scheduler_reserve_full_isl = false;
    trial.config.engine.enable_prefix_caching = false;
    trial.config.engine.max_num_batched_tokens = 8;
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_true(replay.outcomes[0].preemptions >= 5);
    assert_int_equal(replay.outcomes[0].output_tokens, 44);
    assert_int_equal(replay.result->requests.completed, trial.count);
}

static void follower_of_a_rejected_request_still_arrives(void **state)
{
    Trial trial = trial_of(2);
    trial_add(*state, &trial, 5, 100, 1);
    KvsimRequest *follower = trial_add(*state, &trial, 0, 4, 1);
    follower->follows = true;
    follower->think_ns = 2 * NS_PER_S;
    assert_served(worked_replay(*state, &trial).outcomes[1], 8, 8, 0, 0);
}

static void result_is_whole_when_nothing_was_served(void **state)
{
    Trial trial = trial_of(2);
    for (int rejected = 0; rejected <= 2; rejected++) {
        const KvsimResult *result = trial_replay(*state, &trial).result;
        const double figures[] = {
            result->prefix_hit_rate, result->output_tokens_per_s, result->block_utilization_mean,
            result->gpu_busy,        result->ttft_s.mean,         result->latency_s.p95,
            result->itl_s.max,       result->tail_queue_s,        result->queue_growth,
            result->goodput_per_s};
        for (size_t i = 0; i < COUNT_OF(figures); i++) {
            assert_true(figures[i] == 0);
        }
        assert_true(isfinite(result->duration_s) && result->duration_s >= 0);
        assert_int_equal(result->requests.offered, rejected);
        assert_int_equal(result->requests.rejected, rejected);
        trial_add(*state, &trial, rejected, 100, 1);
    }
}

static void largest_request_in_the_largest_pool_is_served(void **state)
{
    Trial trial = trial_of(KVSIM_MAX_BLOCKS);
    trial.config.engine.block_size = 1;
    trial.config.engine.max_num_batched_tokens = KVSIM_MAX_TOKENS;
    trial_add(*state, &trial, 0, KVSIM_MAX_TOKENS, KVSIM_MAX_TOKENS);
    assert_served(trial_replay(*state, &trial).outcomes[0], 1, KVSIM_MAX_TOKENS, 0, 0);
}

static void run_that_would_outlast_the_clock_is_an_error(void **state)
{
    Trial trial = trial_of(KVSIM_MAX_BLOCKS);
    trial.config.step.fixed_s = 1e6;
    trial_add(*state, &trial, 0, 1, KVSIM_MAX_TOKENS);
    const TrialReplay replay = trial_try(*state, &trial, (TrialWatch){0});
    assert_non_null(replay.failure);
    assert_contains(replay.failure, "years");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(prompt_of_57_blocks_in_a_pool_of_50_is_rejected_and_counted),
        ARENA_TEST(state_blocks_count_towards_what_can_never_fit),
        ARENA_TEST(output_that_never_fits_runs_until_the_pool_is_full),
        ARENA_TEST(max_model_len_rejects_prompts_and_cuts_outputs),
        ARENA_TEST(without_chunking_what_can_never_fit_a_step_is_rejected),
        ARENA_TEST(watermark_never_keeps_an_idle_replica_idle),
        ARENA_TEST(twins_of_equal_priority_do_not_preempt_each_other_for_ever),
        ARENA_TEST(request_that_is_preempted_again_and_again_finishes),
        ARENA_TEST(follower_of_a_rejected_request_still_arrives),
        ARENA_TEST(result_is_whole_when_nothing_was_served),
        ARENA_TEST(largest_request_in_the_largest_pool_is_served),
        ARENA_TEST(run_that_would_outlast_the_clock_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
