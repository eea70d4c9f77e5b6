/* Mistakes that have been reported against real engines and other simulators. */
#include "tests/reference/worked.h"

static void resuming_on_its_own_blocks_is_not_a_hit(void **state)
{
    Trial trial = trial_of_full_size(4000);
    for (int i = 0; i < 1000; i++) {
        trial_add(*state, &trial, 0, 1024, 1024);
    }
    const TrialReplay replay = trial_watch(*state, &trial, (TrialWatch){.moments = true});
    int64_t found_on_resuming = 0;
    for (size_t i = 0; i < replay.moments.count; i++) {
        const KvsimMoment *moment = &replay.moments.items[i];
        found_on_resuming += moment->kind == KVSIM_MOMENT_ADMITTED ? moment->tokens : 0;
    }
    assert_true(found_on_resuming > 0);
    assert_int_equal(replay.result->requests.completed, 1000);
    assert_true(replay.result->prefix_hit_rate == 0);
}

static void blocked_head_enters_the_hit_rate_once(void **state)
{
    Trial trial = trial_of(10);
    trial_add_named(*state, &trial, 0, 8, 30, "ab");
    trial_add_named(*state, &trial, 0, 40, 1, "ab");
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 30, 0, 0);
    assert_int_equal(replay.result->prompt_tokens, 48);
    assert_int_equal(replay.result->cached_tokens, 8);
}

static void hit_rate_goes_by_tokens_and_leaves_the_warm_up_out(void **state)
{
    Trial trial = trial_of(1000);
    trial_name(*state, trial_add(*state, &trial, 0, 100, 1), "a", 100);
    trial_name(*state, trial_add(*state, &trial, 50, 100, 1), "a", 100);
    trial_add(*state, &trial, 51, 900, 1);
    trial.requests[0].warmup = true;
    const KvsimResult *result = trial_replay(*state, &trial).result;
    assert_near(result->prefix_hit_rate, 96 / 1000.0, 1e-12); /* a last block is computed again */
    assert_int_equal(result->requests.offered, 2);
    assert_int_equal(result->ttft_s.count, 2);
    assert_int_equal(result->steps, 2);
    assert_near(result->duration_s, 2, 1e-12);
    assert_near(result->gpu_busy, 1, 1e-12);
    assert_near(result->block_utilization_mean, (25 + 225) / 2000.0, 1e-12);
}

static void at_the_end_blocks_are_cached_and_none_is_in_use(void **state)
{
    Trial trial = trial_of(10);
    trial_add(*state, &trial, 0, 10, 4);
    const TrialReplay replay =
        trial_watch(*state, &trial, (TrialWatch){.sample_every_ns = NS_PER_S});
    const KvsimGauges *last = replay.samples.items[replay.samples.count - 1].replicas;
    assert_int_equal(last->active_blocks, 0);
    assert_int_equal(last->cached_blocks, 3);
    assert_int_equal(last->empty_blocks, 7);
}

static const KvsimResult *closed_loop(Arena *arena, int clients)
{
    Trial trial = trial_of_full_size(INT64_C(68) * 32);
    for (int i = 0; i < 2048; i++) {
        trial_add(arena, &trial, 0, 256, 256)->follows = i % (2048 / clients) > 0;
    }
    return trial_replay(arena, &trial).result;
}

static void more_clients_than_there_is_room_for_add_no_throughput(void **state)
{
    const KvsimResult *crowd = closed_loop(*state, 256);
    const KvsimResult *throng = closed_loop(*state, 1024);
    assert_true(throng->recomputed_tokens > 0);
    assert_int_equal(throng->output_tokens, 2048 * 256);
    assert_near(throng->output_tokens_per_s * throng->duration_s, 2048 * 256, 1e-3);
    assert_near(throng->output_tokens_per_s / crowd->output_tokens_per_s, 1, 0.01);
}

static void fifth_long_prompt_waits_and_preempts_no_one(void **state)
{
    Trial trial = trial_of_full_size(4 * 100000 / 16 * 10 / 9);
    for (int i = 0; i < 5; i++) {
        trial_add(*state, &trial, i, 100000, 2000);
    }
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.result->preemptions, 0);
    assert_int_equal(replay.result->peak_running, 4);
    assert_int_equal(replay.outcomes[4].scheduled_ns, replay.outcomes[0].finish_ns);
}

static void burst_between_two_samples_still_shows_in_them(void **state)
{
    Trial trial = trial_of(1000);
    trial_add(*state, &trial, 0, 1, 300);
    for (int i = 0; i < 7; i++) {
        trial_add(*state, &trial, 110, 540, 30);
    }
    trial.config.engine.max_num_batched_tokens = 8192;
    const TrialWatch watch = {.sample_every_ns = 100 * NS_PER_S};
    const TrialReplay replay = trial_watch(*state, &trial, watch);
    const KvsimGauges *before = replay.samples.items[1].replicas;
    const KvsimGauges *after = replay.samples.items[2].replicas;
    assert_true(replay.result->block_utilization_mean < 0.2);
    assert_true(before->peak_active_blocks < 30 && before->preemptions == 0);
    assert_true(after->active_blocks < 60);
    assert_true(after->peak_active_blocks > 990 && after->preemptions > 0);
}

static int32_t reused_by_second_turn(Arena *arena, const char *first_turn_names)
{
    Trial trial = trial_of_full_size(200);
    trial_name(arena, trial_add(arena, &trial, 0, 1024, 512), first_turn_names, 512);
    trial_name(arena, trial_add(arena, &trial, 60, 2048, 1), "abcd", 512);
    return worked_replay(arena, &trial).outcomes[1].cached_tokens;
}

static void second_turn_reuses_the_output_only_if_it_is_named(void **state)
{
    /* The last output token never gets KV, so its block is not full. */
    assert_int_equal(reused_by_second_turn(*state, "abc"), 1536 - 16);
    assert_int_equal(reused_by_second_turn(*state, "ab"), 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(resuming_on_its_own_blocks_is_not_a_hit),
        ARENA_TEST(blocked_head_enters_the_hit_rate_once),
        ARENA_TEST(hit_rate_goes_by_tokens_and_leaves_the_warm_up_out),
        ARENA_TEST(at_the_end_blocks_are_cached_and_none_is_in_use),
        ARENA_TEST(more_clients_than_there_is_room_for_add_no_throughput),
        ARENA_TEST(fifth_long_prompt_waits_and_preempts_no_one),
        ARENA_TEST(burst_between_two_samples_still_shows_in_them),
        ARENA_TEST(second_turn_reuses_the_output_only_if_it_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
