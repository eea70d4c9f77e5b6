/* "fifo" evicts from the idle leaf that was stored first. A letter is one 4-token block. */
#include "tests/reference/worked.h"

static void a_hit_does_not_save_a_block_as_it_does_under_lru(void **state)
{
    Trial trial = trial_under("fifo", 4);
    trial.config.engine.reuse_empty_blocks_first = true;
    trial_add_named(*state, &trial, 0, 5, 1, "a");
    trial_add_named(*state, &trial, 1, 5, 1, "b");
    trial_add_named(*state, &trial, 2, 5, 1, "a");
    /* Two blocks are empty, so taking three evicts one. */
    assert_int_equal(worked_survivors(*state, &trial, 3, "a"), 0);
    assert_int_equal(worked_survivors(*state, &trial, 3, "b"), 1);
    trial.config.policy = "lru";
    assert_int_equal(worked_survivors(*state, &trial, 3, "a"), 1);
    assert_int_equal(worked_survivors(*state, &trial, 3, "b"), 0);
}

static void a_chunk_is_trimmed_from_its_end(void **state)
{
    Trial trial = trial_under("fifo", 4);
    trial_add_named(*state, &trial, 0, 13, 1, "abc");
    for (int32_t taken = 1; taken <= 4; taken++) {
        assert_int_equal(worked_survivors(*state, &trial, taken, "abc"), 4 - taken);
    }
}

static void a_parent_waits_for_its_children_and_then_goes_first(void **state)
{
    Trial trial = trial_under("fifo", 5);
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 1, 5, 1, "x");
    trial_add_named(*state, &trial, 2, 9, 1, "ac");
    /* They were stored a b x c, and go b x c a, after the one empty block. */
    assert_int_equal(worked_survivors(*state, &trial, 2, "ab"), 1);
    assert_int_equal(worked_survivors(*state, &trial, 2, "x"), 1);
    assert_int_equal(worked_survivors(*state, &trial, 3, "x"), 0);
    assert_int_equal(worked_survivors(*state, &trial, 3, "ac"), 2);
    assert_int_equal(worked_survivors(*state, &trial, 4, "ac"), 1);
    /* A newer leaf outlives the parent. */
    trial.config.engine.kv_blocks = 6;
    trial_add_named(*state, &trial, 3, 5, 1, "y");
    assert_int_equal(worked_survivors(*state, &trial, 5, "a"), 0);
    assert_int_equal(worked_survivors(*state, &trial, 5, "y"), 1);
}

static void empty_blocks_are_used_before_any_is_evicted(void **state)
{
    Trial trial = trial_under("fifo", 3);
    trial_add_named(*state, &trial, 0, 5, 1, "a");
    trial_add(*state, &trial, 1, 3, 1);
    trial_add(*state, &trial, 2, 3, 1);
    assert_int_equal(worked_survivors(*state, &trial, 2, "a"), 1);
    /* In vLLM 0.19's queue, the two blocks that were just released stand behind it. */
    trial.config.policy = "lru";
    assert_int_equal(worked_survivors(*state, &trial, 1, "a"), 0);
}

static void a_block_in_use_is_spared_however_old(void **state)
{
    Trial trial = trial_under("fifo", 5);
    trial_add_named(*state, &trial, 0, 5, 4, "a");
    trial_add_named(*state, &trial, 1, 5, 1, "b");
    trial_add(*state, &trial, 2, 12, 1);
    trial_add_named(*state, &trial, 3, 5, 1, "a");
    trial_add_named(*state, &trial, 3, 5, 1, "b");
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[3], 4, 4, 0, 4);
    assert_served(replay.outcomes[4], 4, 4, 0, 0);
}

static void the_older_of_two_copies_goes_even_if_it_has_children(void **state)
{
    Trial trial = trial_under("fifo", 6);
    trial_add_named(*state, &trial, 0, 8, 1, "ab");
    trial_add_named(*state, &trial, 1, 5, 1, "x");
    trial_add_named(*state, &trial, 2, 8, 1, "ab"); /* computes its last block again */
    trial_add_named(*state, &trial, 3, 13, 1, "abc");
    /* They were stored a b x b c, and go b x c b a, after the one empty block. */
    assert_int_equal(worked_survivors(*state, &trial, 2, "x"), 1);
    assert_int_equal(worked_survivors(*state, &trial, 3, "x"), 0);
    assert_int_equal(worked_survivors(*state, &trial, 3, "abc"), 3);
    assert_int_equal(worked_survivors(*state, &trial, 4, "abc"), 2);
}

static void generated_blocks_count_as_stored_when_their_request_ends(void **state)
{
    Trial trial = trial_under("fifo", 5);
    trial_add_named(*state, &trial, 0, 4, 9, "abc"); /* fills b at 5 s and ends at 9 s */
    trial_add_named(*state, &trial, 6, 5, 1, "x");
    assert_int_equal(worked_survivors(*state, &trial, 2, "x"), 0);
    assert_int_equal(worked_survivors(*state, &trial, 2, "abc"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_hit_does_not_save_a_block_as_it_does_under_lru),
        ARENA_TEST(a_chunk_is_trimmed_from_its_end),
        ARENA_TEST(a_parent_waits_for_its_children_and_then_goes_first),
        ARENA_TEST(empty_blocks_are_used_before_any_is_evicted),
        ARENA_TEST(a_block_in_use_is_spared_however_old),
        ARENA_TEST(the_older_of_two_copies_goes_even_if_it_has_children),
        ARENA_TEST(generated_blocks_count_as_stored_when_their_request_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
