/* "predictive" and "belady" eviction in the engine. A letter is one 4-token block. */
#include "tests/reference/worked.h"

static Trial one_at_a_time(const char *policy, int64_t kv_blocks)
{
    Trial trial = trial_of(kv_blocks);
    trial.config.policy = policy;
    trial.config.engine.max_num_seqs = 1;
    trial.config.engine.reuse_empty_blocks_first = true;
    return trial;
}

static int32_t cached_blocks(Arena *arena, const Trial *trial, int32_t request)
{
    return trial_replay(arena, trial).outcomes[request].cached_tokens / 4;
}

/* ab and cd are cached. Then a prompt takes the two empty blocks and two more, while ab waits. */
static int32_t blocks_left_for_the_waiting(Arena *arena, const char *policy)
{
    Trial trial = one_at_a_time(policy, 6);
    trial_add_named(arena, &trial, 0, 9, 1, "ab");
    trial_add_named(arena, &trial, 1, 9, 1, "cd");
    trial_add(arena, &trial, 2, 16, 1);
    trial_add_named(arena, &trial, 2, 9, 1, "ab");
    return cached_blocks(arena, &trial, 3);
}

static void the_prefix_of_a_waiting_request_is_spared(void **state)
{
    assert_int_equal(blocks_left_for_the_waiting(*state, "lru"), 0);
    assert_int_equal(blocks_left_for_the_waiting(*state, "lru:eviction=predictive"), 2);
    assert_int_equal(blocks_left_for_the_waiting(*state, "lru:eviction=predictive:learn_reuse=off"),
                     2);
    assert_int_equal(
        blocks_left_for_the_waiting(*state, "lru:eviction=predictive:spare_queued=off"), 0);
}

static void when_all_is_wanted_the_back_of_the_queue_gives_way(void **state)
{
    Trial trial = one_at_a_time("lru:eviction=predictive", 6);
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 1, 9, 1, "cd");
    trial_add(*state, &trial, 2, 12, 1);
    trial_add_named(*state, &trial, 2, 9, 1, "ab");
    trial_add_named(*state, &trial, 2, 9, 1, "cd");
    assert_int_equal(cached_blocks(*state, &trial, 3), 2);
    assert_int_equal(cached_blocks(*state, &trial, 4), 1);
}

static void until_a_prompt_repeats_the_order_is_lru(void **state)
{
    Trial trial = one_at_a_time("lru:eviction=predictive", 6);
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 1, 9, 1, "cd");
    trial_add(*state, &trial, 2, 12, 1);
    trial_add_named(*state, &trial, 9, 9, 1, "ab");
    assert_int_equal(cached_blocks(*state, &trial, 3), 1);
}

/* In each round ab comes, with two blocks of output that never return, and then three strangers of
 * three blocks each. With 7 blocks, LRU's third stranger takes the last of ab. */
static int32_t blocks_left_for_a_regular(Arena *arena, const char *policy)
{
    Trial trial = one_at_a_time(policy, 7);
    for (int32_t round = 0; round < 40; round++) {
        trial_add_named(arena, &trial, 30.0 * round, 9, 8, "ab");
        for (int32_t stranger = 0; stranger < 3; stranger++) {
            trial_add(arena, &trial, 30.0 * round + 15 + stranger, 12, 1);
        }
    }
    return cached_blocks(arena, &trial, trial.count - 4);
}

static void a_prefix_that_keeps_returning_outlasts_newer_ones_that_never_do(void **state)
{
    assert_int_equal(blocks_left_for_a_regular(*state, "lru"), 0);
    assert_int_equal(blocks_left_for_a_regular(*state, "lru:eviction=predictive"), 2);
}

static void belady_spares_a_prefix_that_has_yet_to_be_asked_for(void **state)
{
    Trial trial = one_at_a_time("belady", 6);
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 1, 9, 1, "cd");
    trial_add(*state, &trial, 2, 16, 1);
    trial_add_named(*state, &trial, 9, 9, 1, "ab");
    assert_int_equal(cached_blocks(*state, &trial, 3), 2);
    assert_true(trial_replay(*state, &trial).result->sees_future);
    trial.config.policy = "lru";
    assert_int_equal(cached_blocks(*state, &trial, 3), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_prefix_of_a_waiting_request_is_spared),
        ARENA_TEST(when_all_is_wanted_the_back_of_the_queue_gives_way),
        ARENA_TEST(until_a_prompt_repeats_the_order_is_lru),
        ARENA_TEST(a_prefix_that_keeps_returning_outlasts_newer_ones_that_never_do),
        ARENA_TEST(belady_spares_a_prefix_that_has_yet_to_be_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
