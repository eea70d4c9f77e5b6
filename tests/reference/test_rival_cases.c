/* The rival allocations and orders, worked out from the rules: 4-token blocks, 1-second steps. */
#include "tests/reference/worked.h"

/* Each ends with KV for 16 tokens, in 4 blocks. */
static TrialReplay replay_pair(Arena *arena, Trial trial, int32_t max_tokens)
{
    trial_add(arena, &trial, 0, 4, 13)->max_tokens = max_tokens;
    trial_add(arena, &trial, 0, 4, 13)->max_tokens = max_tokens;
    return trial_replay(arena, &trial);
}

static void guaranteed_starts_only_what_can_reach_its_cap(void **state)
{
    const char *policy = "lru:allocation=guaranteed";
    assert_served(replay_pair(*state, trial_under(policy, 8), 13).outcomes[1], 1, 13, 0, 0);
    assert_served(replay_pair(*state, trial_under(policy, 7), 13).outcomes[1], 14, 26, 0, 0);
    /* It goes by the cap, not by what is generated. */
    assert_served(replay_pair(*state, trial_under(policy, 8), 14).outcomes[1], 14, 26, 0, 0);
}

static void guaranteed_falls_back_on_the_model_length(void **state)
{
    Trial trial = trial_under("lru:allocation=guaranteed", 10);
    trial.config.engine.max_model_len = 21;
    assert_served(replay_pair(*state, trial, 0).outcomes[1], 1, 13, 0, 0);
    trial.config.engine.max_model_len = 22;
    assert_served(replay_pair(*state, trial, 0).outcomes[1], 14, 26, 0, 0);
    trial.config.engine.max_model_len = 0;
    assert_served(replay_pair(*state, trial, 0).outcomes[1], 14, 26, 0, 0);
}

static void contiguous_takes_the_model_length_for_each(void **state)
{
    Trial trial = trial_under("lru:allocation=contiguous", 8);
    trial.config.engine.max_model_len = 16;
    for (int i = 0; i < 3; i++) {
        trial_add(*state, &trial, 0, 2, 2);
    }
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[1], 1, 2, 0, 0);
    assert_served(replay.outcomes[2], 3, 4, 0, 0);
    /* Each uses one block of its four: two requests for 2 s, then one. */
    assert_near(replay.result->block_utilization_mean, (2 + 1) / 2.0 / 8, 1e-9);
    assert_near(replay.result->reserved_share, (6 + 3) / 2.0 / 8, 1e-9);
}

static void oracle_counts_on_a_short_request_ending(void **state)
{
    for (int32_t output = 5; output <= 6; output++) {
        Trial trial = trial_under("lru:allocation=oracle", 4);
        trial_add(*state, &trial, 0, 4, 13);
        trial_add(*state, &trial, 0, 4, output);
        const TrialReplay replay = trial_replay(*state, &trial);
        /* With 5 tokens it ends while both have 2 blocks. A sixth would need 3 each. */
        const double start_s = output == 5 ? 0 : 13;
        assert_served(replay.outcomes[1], start_s + 1, start_s + output, 0, 0);
        assert_true(replay.result->sees_future);
    }
}

/* After two steps the first has 2 of 10 blocks and is charged 0.698 x 18 = 12.6 tokens. Less its
 * prompt and a page, the second finds 24, so its cap may be 11 but not 12. */
static void token_ratio_charges_the_batch_a_share_and_the_newcomer_all(void **state)
{
    for (int32_t cap = 11; cap <= 12; cap++) {
        Trial trial = trial_under("lru:allocation=token-ratio", 10);
        trial_add(*state, &trial, 0, 4, 10)->max_tokens = 20;
        trial_add(*state, &trial, 1.5, 4, 1)->max_tokens = cap;
        const double first_token_s = cap == 11 ? 3 : 11;
        assert_served(trial_replay(*state, &trial).outcomes[1], first_token_s, first_token_s, 0, 0);
    }
}

/* After 600 steps the share is 0.098, of 1,400 tokens: 137. The first then has 152 blocks. */
static void token_ratio_falls_while_nothing_goes_wrong(void **state)
{
    for (int32_t spare_blocks = 34; spare_blocks <= 35; spare_blocks++) {
        Trial trial = trial_under("lru:allocation=token-ratio", 152 + 3 + spare_blocks);
        trial_add(*state, &trial, 0, 8, 610)->max_tokens = 2000;
        trial_add(*state, &trial, 599.5, 4, 1)->max_tokens = 4;
        const double first_token_s = spare_blocks == 35 ? 601 : 611;
        assert_served(trial_replay(*state, &trial).outcomes[1], first_token_s, first_token_s, 0, 0);
    }
}

static void at_arrival_lets_a_waiting_request_starve_a_running_one(void **state)
{
    Trial trial = trial_under("lru:allocation=at-arrival", 4);
    trial.config.engine.max_num_seqs = 1;
    trial_add(*state, &trial, 0, 4, 9);
    trial_add(*state, &trial, 0, 8, 1);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 9, 1, 0);
    assert_served(replay.outcomes[1], 10, 10, 0, 0);
    assert_near(replay.result->reserved_share, 2 * 5 / 40.0, 1e-9);
    trial.config.policy = "lru";
    assert_served(trial_replay(*state, &trial).outcomes[0], 1, 9, 0, 0);
}

/* Its first chunk fits beside the lock, but its whole prompt never would. */
static void a_lock_gives_way_to_a_lone_chunked_prompt(void **state)
{
    Trial trial = trial_under("lru:allocation=at-arrival:order=shortest", 4);
    trial.config.engine.max_num_seqs = 1;
    trial.config.engine.long_prefill_token_threshold = 4;
    trial.config.engine.scheduler_reserve_full_isl = false;
    trial_add(*state, &trial, 0, 8, 1);
    trial_add(*state, &trial, 0, 7, 5);
    assert_int_equal(trial_replay(*state, &trial).result->requests.completed, 2);
}

static void shortest_goes_by_prompt_within_a_priority(void **state)
{
    Trial trial = trial_under("lru:order=shortest", 20);
    trial.config.engine.max_num_seqs = 1;
    trial_add(*state, &trial, 0, 12, 1)->priority = -1;
    trial_add(*state, &trial, 0, 8, 1);
    trial_add(*state, &trial, 0, 4, 1);
    for (int strict = 0; strict <= 1; strict++) {
        trial.config.engine.priority_scheduling = strict;
        const TrialReplay replay = trial_replay(*state, &trial);
        assert_int_equal(replay.outcomes[0].finish_ns, (strict ? 1 : 3) * NS_PER_S);
        assert_int_equal(replay.outcomes[2].finish_ns, (strict ? 2 : 1) * NS_PER_S);
    }
}

/* Nothing is cached when they arrive, so the order must be worked out again. */
static void longest_prefix_follows_the_cache(void **state)
{
    Trial trial = trial_under("lru:order=longest-prefix", 20);
    trial.config.engine.max_num_seqs = 1;
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 0, 9, 1, "xy");
    trial_add_named(*state, &trial, 0, 9, 1, "az");
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[3], 2, 2, 0, 8);
    assert_served(replay.outcomes[2], 3, 3, 0, 4);
    assert_served(replay.outcomes[1], 4, 4, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(guaranteed_starts_only_what_can_reach_its_cap),
        ARENA_TEST(guaranteed_falls_back_on_the_model_length),
        ARENA_TEST(contiguous_takes_the_model_length_for_each),
        ARENA_TEST(oracle_counts_on_a_short_request_ending),
        ARENA_TEST(token_ratio_charges_the_batch_a_share_and_the_newcomer_all),
        ARENA_TEST(token_ratio_falls_while_nothing_goes_wrong),
        ARENA_TEST(at_arrival_lets_a_waiting_request_starve_a_running_one),
        ARENA_TEST(a_lock_gives_way_to_a_lone_chunked_prompt),
        ARENA_TEST(shortest_goes_by_prompt_within_a_priority),
        ARENA_TEST(longest_prefix_follows_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
