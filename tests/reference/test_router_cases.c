/* Each router, worked out from the rules. A block is 4 tokens, and a step takes a second. */
#include <math.h>
#include <string.h>

#include "sim/base/text.h"
#include "tests/reference/worked.h"

static Trial fleet_of(int32_t replicas, const char *router)
{
    Trial trial = trial_of(1000);
    trial.config.fleet.replicas = replicas;
    trial.config.fleet.router = router;
    return trial;
}

/* A digit for each request: where it went. */
static const char *routes(Arena *arena, const Trial *trial)
{
    const TrialReplay replay = trial_replay(arena, trial);
    Text text = {.arena = arena};
    for (int32_t i = 0; i < trial->count; i++) {
        text_add(&text, "%d", replay.outcomes[i].replica);
    }
    return text_string(&text);
}

static double share_on(const char *routed, char replica)
{
    double count = 0;
    for (const char *at = routed; *at != '\0'; at++) {
        count += *at == replica;
    }
    return count / (double)strlen(routed);
}

/* Requests that each end before the next arrives. */
static void add_lone_requests(Arena *arena, Trial *trial, int32_t count)
{
    trial->config.check_invariants = false;
    for (int32_t i = 0; i < count; i++) {
        trial_add(arena, trial, 10 + 2.0 * i, 4, 1);
    }
}

static void round_robin_takes_turns_whatever_the_load(void **state)
{
    Trial trial = fleet_of(3, "round-robin");
    trial_add(*state, &trial, 0, 400, 100);
    add_lone_requests(*state, &trial, 6);
    assert_string_equal(routes(*state, &trial), "0120120");
}

static void random_is_even_and_follows_the_seed(void **state)
{
    Trial trial = fleet_of(4, "random");
    add_lone_requests(*state, &trial, 4000);
    const char *routed = routes(*state, &trial);
    for (const char *replica = "0123"; *replica != '\0'; replica++) {
        assert_near(share_on(routed, *replica), 0.25, 4 * sqrt(0.25 * 0.75 / 4000));
    }
    assert_contains(routed, "000"); /* which taking turns never gives */
    assert_string_equal(routes(*state, &trial), routed);
    trial.config.seed++;
    assert_string_not_equal(routes(*state, &trial), routed);
}

static void recorded_follows_the_trace_while_the_replica_serves(void **state)
{
    Trial trial = fleet_of(3, "recorded");
    add_lone_requests(*state, &trial, 4);
    for (int32_t i = 0; i < trial.count; i++) {
        trial.requests[i].replica = i == 1 ? 1 : 2;
    }
    assert_string_equal(routes(*state, &trial), "2122");
    trial.config.fleet.events = &(KvsimReplicaEvent){s_to_ns(13), KVSIM_REPLICA_FAILS, 2};
    trial.config.fleet.event_count = 1;
    assert_string_equal(routes(*state, &trial), "2101");
    trial.requests[1].replica = 3;
    assert_contains(trial_try(*state, &trial, (TrialWatch){0}).failure, "at least 4 replicas");
    trial.requests[1].replica = -1;
    assert_contains(trial_try(*state, &trial, (TrialWatch){0}).failure, "names no replica");
}

static void least_loaded_avoids_the_busy_and_takes_the_first_on_a_tie(void **state)
{
    Trial trial = fleet_of(3, "least-loaded");
    trial_add(*state, &trial, 0, 4, 100);
    trial_add(*state, &trial, 0, 4, 2);
    trial_add(*state, &trial, 0, 4, 100);
    trial_add(*state, &trial, 5, 4, 100); /* the short one has ended */
    trial_add(*state, &trial, 6, 4, 100);
    assert_string_equal(routes(*state, &trial), "01210");
}

/* Replica 0 runs three requests, and replica 1 none, when four come at once and wait. */
static void least_loaded_can_count_waiting_requests_for_more(void **state)
{
    Trial trial = fleet_of(2, "least-loaded");
    for (int32_t i = 0; i < 10; i++) {
        trial_add(*state, &trial, i < 6 ? 0 : 3, 4, i % 2 == 0 ? 100 : 1);
    }
    assert_string_equal(routes(*state, &trial) + 6, "1110");
    trial.config.fleet.router = "least-loaded:waiting_weight=4"; /* 3:0, 3:4, 7:4, 7:8 */
    assert_string_equal(routes(*state, &trial) + 6, "1010");
}

static void lagging_router_herds_until_its_next_poll(void **state)
{
    Trial trial = fleet_of(2, "least-loaded");
    const double arrivals_s[] = {1, 2, 9.9, 10, 11, 12, 19, 20};
    for (size_t i = 0; i < COUNT_OF(arrivals_s); i++) {
        trial_add(*state, &trial, arrivals_s[i], 4, 100);
    }
    assert_string_equal(routes(*state, &trial), "01010101");
    trial.config.fleet.router_lag_ns = 10 * NS_PER_S;
    assert_string_equal(routes(*state, &trial), "00011110");
}

/* The busy replica loses every draw that it is in, and the others share the rest. */
static void power_of_two_never_takes_the_most_loaded(void **state)
{
    Trial trial = fleet_of(3, "power-of-two");
    trial_add(*state, &trial, 0, 4, 3000);
    add_lone_requests(*state, &trial, 1000);
    const char *routed = routes(*state, &trial);
    for (const char *replica = "012"; *replica != '\0'; replica++) {
        const bool busy = *replica == routed[0];
        assert_near(share_on(routed + 1, *replica), busy ? 0 : 0.5, busy ? 0 : 0.06);
    }
}

static void session_sticks_and_a_failure_moves_only_its_own_sessions(void **state)
{
    enum {
        SESSIONS = 400
    };
    Trial trial = fleet_of(4, "session");
    add_lone_requests(*state, &trial, 3 * SESSIONS);
    for (int32_t i = 0; i < trial.count; i++) {
        trial.requests[i].session = 1 + (uint64_t)i % SESSIONS;
    }
    const int64_t last_round_ns = trial.requests[trial.count - SESSIONS].arrival_ns;
    trial.config.fleet.events = &(KvsimReplicaEvent){last_round_ns, KVSIM_REPLICA_FAILS, 1};
    trial.config.fleet.event_count = 1;
    const char *routed = routes(*state, &trial);
    for (int32_t i = 0; i < SESSIONS; i++) {
        assert_int_equal(routed[i], routed[SESSIONS + i]);
        assert_int_equal(routed[i] != routed[2 * SESSIONS + i], routed[i] == '1');
    }
    assert_near(share_on(text_copy(*state, routed, SESSIONS), '1'), 0.25, 0.08);
}

static void skewed_gives_its_replica_the_exact_share(void **state)
{
    Trial trial = fleet_of(3, "skewed:share=60%:replica=1");
    add_lone_requests(*state, &trial, 10);
    assert_string_equal(routes(*state, &trial), "1012110121");
    trial.config.fleet.router = "skewed:share=1";
    assert_string_equal(routes(*state, &trial), "0000000000");
    trial.config.fleet.router = "skewed:share=0";
    assert_string_equal(routes(*state, &trial), "1212121212");
}

static void prefix_aware_follows_a_match_over_its_threshold(void **state)
{
    Trial trial = fleet_of(3, "prefix-aware");
    trial_add_named(*state, &trial, 0, 16, 100, "abcd");
    trial_add_named(*state, &trial, 1, 16, 100, "abxy"); /* half matches on 0 */
    trial_add_named(*state, &trial, 2, 16, 100, "aefg"); /* a quarter is too little */
    trial_add_named(*state, &trial, 3, 16, 100, "aefh");
    trial_add_named(*state, &trial, 4, 16, 100, "wxyz");
    assert_string_equal(routes(*state, &trial), "00112");
    trial.config.fleet.router = "prefix-aware:cache_threshold=0.2";
    assert_string_equal(routes(*state, &trial), "00001");
}

/* Loads go 1:0, 2:0, 3:0, which is over 2 apart. Then both hold the prompt, and 1 is lighter. */
static void prefix_aware_gives_up_the_match_when_load_is_uneven(void **state)
{
    Trial trial = fleet_of(2, "prefix-aware:balance_abs_threshold=2");
    for (int32_t i = 0; i < 8; i++) {
        trial_add_named(*state, &trial, i, 16, 100, "abcd");
    }
    assert_string_equal(routes(*state, &trial), "00011101");
}

static void prefix_aware_forgets_what_outgrows_its_index(void **state)
{
    Trial trial = fleet_of(2, "prefix-aware");
    const char *const prompts[] = {"ab", "cd", "ef", "ab"};
    for (size_t i = 0; i < COUNT_OF(prompts); i++) {
        trial_add_named(*state, &trial, 5.0 * (double)i, 8, 1, prompts[i]);
    }
    assert_string_equal(routes(*state, &trial), "0100");
    trial.config.fleet.router = "prefix-aware:index_tokens=8";
    assert_string_equal(routes(*state, &trial), "0101");
}

static void shared_first_block_draws_no_crowd(void **state)
{
    const char *const routers[] = {"prefix-aware", "kv-cost", "weighted"};
    for (size_t i = 0; i < COUNT_OF(routers); i++) {
        Trial trial = fleet_of(4, routers[i]);
        trial.config.check_invariants = false;
        for (int32_t row = 0; row < 400; row++) {
            trial_add_named(*state, &trial, 0.25 * row, 160, 20, "a");
        }
        const char *routed = routes(*state, &trial);
        for (const char *replica = "0123"; *replica != '\0'; replica++) {
            assert_near(share_on(routed, *replica), 0.25, 0.05);
        }
    }
}

static bool second_joins_first(Arena *arena, const Trial *trial)
{
    const char *routed = routes(arena, trial);
    return routed[0] == routed[trial->count - 1];
}

/* The first request decodes with a prompt of 4 blocks. For a second, of 6 blocks that start with
 * those, its replica costs scale x (6 - 4) + 4 + 6, and the idle one scale x 6 + 6. */
static void kv_cost_weighs_cached_blocks_against_load(void **state)
{
    Trial trial = fleet_of(2, "kv-cost:prefill_load_scale=1.1");
    trial_add_named(*state, &trial, 0, 16, 100, "abcd");
    trial_add_named(*state, &trial, 5, 24, 1, "abcdef");
    assert_true(second_joins_first(*state, &trial));
    trial.config.fleet.router = "kv-cost:prefill_load_scale=0.9";
    assert_false(second_joins_first(*state, &trial));
    /* Before the first token, the 4 blocks are outstanding prefill too. */
    trial.config.fleet.router = "kv-cost:prefill_load_scale=100";
    trial.requests[1].arrival_ns = NS_PER_S / 2;
    assert_false(second_joins_first(*state, &trial));
}

static double share_that_returns(Arena *arena, Trial *trial)
{
    enum {
        SEEDS = 300
    };
    double returns = 0;
    for (trial->config.seed = 0; trial->config.seed < SEEDS; trial->config.seed++) {
        returns += second_joins_first(arena, trial);
    }
    return returns / SEEDS;
}

/* The two costs are the lowest and the highest, so their weights are 1 and exp(-1 / T). */
static void kv_cost_draws_by_temperature_and_knows_only_what_was_reported(void **state)
{
    Trial trial = fleet_of(2, "kv-cost");
    trial_add_named(*state, &trial, 1, 16, 1, "abcd");
    trial_add_named(*state, &trial, 5, 24, 1, "abcdef");
    assert_near(share_that_returns(*state, &trial), 1, 0);
    trial.config.fleet.router_lag_ns = 4 * NS_PER_S;
    assert_near(share_that_returns(*state, &trial), 1, 0);
    trial.config.fleet.router_lag_ns = 6 * NS_PER_S;
    assert_near(share_that_returns(*state, &trial), 0.5, 0.1);
    trial.config.fleet.router_lag_ns = 0;
    trial.config.fleet.router = "kv-cost:temperature=1";
    assert_near(share_that_returns(*state, &trial), 1 / (1 + exp(-1)), 0.09);
}

/* The second turn is not reported yet when the third arrives, but the first still is. */
static void lagging_router_still_knows_the_earlier_turns(void **state)
{
    Trial trial = fleet_of(2, "kv-cost");
    trial.config.fleet.router_lag_ns = 10 * NS_PER_S;
    trial_add_named(*state, &trial, 1, 16, 1, "abcd");
    trial_add_named(*state, &trial, 11, 24, 1, "abcdef");
    trial_add_named(*state, &trial, 15, 32, 1, "abcdefgh");
    assert_near(share_that_returns(*state, &trial), 1, 0);
}

/* The poll finds one block stored and two of load. The output's six blocks come after it. */
static void lagging_router_does_not_see_what_a_request_adds_after_the_poll(void **state)
{
    Trial trial = fleet_of(2, "kv-cost");
    trial.config.fleet.router_lag_ns = 100 * NS_PER_S;
    trial_add_named(*state, &trial, 99.5, 4, 25, "abcdefg");
    trial_add_named(*state, &trial, 130, 32, 1, "abcdefgh");
    assert_false(second_joins_first(*state, &trial));
    trial.config.fleet.router_lag_ns = 0;
    assert_true(second_joins_first(*state, &trial));
}

/* The second request follows its first block, and pushes the rest of the first off that GPU. */
static void kv_cost_credits_blocks_in_a_tier(void **state)
{
    Trial trial = fleet_of(2, "kv-cost");
    trial.config.engine.kv_blocks = 6;
    trial.config.engine.block_bytes = 100;
    trial.config.tiers[0] = (KvsimTier){.capacity_bytes = 10000, .bandwidth_bytes_per_s = 1e6};
    trial.config.tier_count = 1;
    trial_add_named(*state, &trial, 0, 16, 1, "abcd");
    trial_add_named(*state, &trial, 5, 24, 1, "auvwxy");
    trial_add_named(*state, &trial, 10, 8, 5, "a"); /* 2 blocks of load */
    trial_add_named(*state, &trial, 12, 20, 1, "abcde");
    assert_true(second_joins_first(*state, &trial)); /* credit 1 + 3 x 0.75 */
    trial.config.fleet.router = "kv-cost:host_credit=0.25";
    assert_false(second_joins_first(*state, &trial)); /* 1 + 3 x 0.25 */
}

/* The first request holds 5 of 10 blocks, so its replica loses 2 x 0.5 for KV usage. */
static void weighted_sums_its_three_scores(void **state)
{
    Trial trial = fleet_of(2, "weighted");
    trial.config.engine.kv_blocks = 10;
    trial_add_named(*state, &trial, 0, 16, 4, "abcd");
    KvsimRequest *second = trial_add_named(*state, &trial, 2.5, 16, 1, "abxy");
    assert_true(second_joins_first(*state, &trial)); /* it gains 3 x 2/4 */
    trial_name(*state, second, "axyz", 4);
    assert_false(second_joins_first(*state, &trial)); /* 3 x 1/4 */
    trial.config.fleet.router = "weighted:prefix_blocks=2";
    assert_true(second_joins_first(*state, &trial)); /* 3 x 1/2 */
    second->arrival_ns = 0; /* the first still waits: it loses 2 for its queue, and holds nothing */
    assert_false(second_joins_first(*state, &trial));
    trial.config.fleet.router = "weighted:prefix_blocks=2:queue_weight=1";
    assert_true(second_joins_first(*state, &trial));
}

/* The first request's prefill takes 5 of 10 blocks, for the step from 0 to 1. */
static void published_gauges_show_a_prefill_only_once_its_step_has_ended(void **state)
{
    Trial trial = fleet_of(2, "weighted:gauges=published");
    trial.config.engine.kv_blocks = 10;
    trial_add_named(*state, &trial, 0, 16, 4, "abcd");
    KvsimRequest *second = trial_add_named(*state, &trial, 0.5, 16, 1, "axyz");
    assert_true(second_joins_first(*state, &trial));
    second->arrival_ns = 1500 * NS_PER_MS;
    assert_false(second_joins_first(*state, &trial));
}

/* One request runs at a time, and the second follows the first. It counts as waiting once the step
 * that starts at 3 has left it behind, and then outweighs the third's prefix. */
static void published_gauges_count_only_the_requests_that_a_scheduler_has_left_waiting(void **state)
{
    Trial trial = fleet_of(2, "weighted:gauges=published:queue_weight=4:kv_weight=0");
    trial.config.engine.max_num_seqs = 1;
    trial_add_named(*state, &trial, 0, 16, 10, "abcd");
    trial_add_named(*state, &trial, 2.2, 16, 1, "abcd");
    KvsimRequest *third = trial_add_named(*state, &trial, 2.8, 16, 1, "abcd");
    assert_true(second_joins_first(*state, &trial));
    third->arrival_ns = 3200 * NS_PER_MS;
    assert_false(second_joins_first(*state, &trial));
}

/* A system prompt of 400 blocks hides what follows from a router that
 * looks at 256. The first request is still decoding, which costs its replica a little. */
static void weighted_looks_beyond_a_long_system_prompt(void **state)
{
    Trial trial = fleet_of(2, "weighted:queue_weight=4");
    trial.config.engine.kv_blocks = 100000;
    trial.config.engine.max_num_batched_tokens = 4000;
    const KvsimSegment first[] = {{1, 1600}, {2, 3200}};
    const KvsimSegment other[] = {{1, 1600}, {3, 3200}};
    const KvsimSegment *const prompts[] = {first, other, first};
    for (int32_t i = 0; i < 3; i++) {
        KvsimRequest *request = trial_add(*state, &trial, i < 2 ? 0 : 5, 3200, i == 0 ? 100 : 1);
        request->segments = prompts[i];
        request->segment_count = 2;
    }
    assert_true(second_joins_first(*state, &trial));
    trial.config.fleet.router = "weighted:queue_weight=4:prefix_tokens=1024";
    assert_false(second_joins_first(*state, &trial));
}

/* On a pool of 6 blocks, the second prompt follows the first and evicts its last three. The third
 * decodes there, and holds 3 blocks when the first comes again: that costs 2 x 3/6. The record
 * still has all 4 blocks, worth 3, where the engine has one, worth 3/4. */
static Trial evicted_unseen(Arena *arena, const char *router)
{
    Trial trial = fleet_of(2, router);
    trial.config.engine.kv_blocks = 6;
    trial_add_named(arena, &trial, 0, 16, 1, "abcd");
    trial_add_named(arena, &trial, 5, 24, 1, "auvwxy");
    trial_add_named(arena, &trial, 10, 8, 5, "a");
    trial_add_named(arena, &trial, 12.5, 16, 1, "abcd");
    return trial;
}

static void weighted_hears_of_evictions_only_through_kv_events(void **state)
{
    Trial trial = evicted_unseen(*state, "weighted:index_blocks=100");
    assert_true(second_joins_first(*state, &trial));
    trial.config.fleet.router = "weighted:kv_events=on";
    assert_false(second_joins_first(*state, &trial));
}

static void weighted_can_weigh_a_match_in_the_first_tier(void **state)
{
    Trial trial = evicted_unseen(*state, "weighted:kv_events=on");
    trial.config.engine.block_bytes = 100;
    trial.config.tiers[0] = (KvsimTier){.capacity_bytes = 10000, .bandwidth_bytes_per_s = 1e6};
    trial.config.tier_count = 1;
    const char *const leaves[] = {"weighted:kv_events=on", "weighted"};
    for (size_t i = 0; i < COUNT_OF(leaves); i++) {
        trial.config.fleet.router = leaves[i];
        assert_false(second_joins_first(*state, &trial));
        trial.config.fleet.router = text_format(*state, "%s:cpu_prefix_weight=1", leaves[i]);
        assert_true(second_joins_first(*state, &trial));
    }
}

/* A prompt that some replica has goes there, and does not count as that replica's turn. */
static void weighted_can_spread_cold_prompts_in_turn(void **state)
{
    Trial trial = fleet_of(3, "weighted:lru_weight=1");
    const char *const prompts[] = {"a", "b", "c", "a", "d", "e", "f"};
    for (size_t i = 0; i < COUNT_OF(prompts); i++) {
        trial_add_named(*state, &trial, 5.0 * (double)i, 4, 1, prompts[i]);
    }
    assert_string_equal(routes(*state, &trial), "0120012");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(round_robin_takes_turns_whatever_the_load),
        ARENA_TEST(random_is_even_and_follows_the_seed),
        ARENA_TEST(recorded_follows_the_trace_while_the_replica_serves),
        ARENA_TEST(least_loaded_avoids_the_busy_and_takes_the_first_on_a_tie),
        ARENA_TEST(least_loaded_can_count_waiting_requests_for_more),
        ARENA_TEST(lagging_router_herds_until_its_next_poll),
        ARENA_TEST(power_of_two_never_takes_the_most_loaded),
        ARENA_TEST(session_sticks_and_a_failure_moves_only_its_own_sessions),
        ARENA_TEST(skewed_gives_its_replica_the_exact_share),
        ARENA_TEST(prefix_aware_follows_a_match_over_its_threshold),
        ARENA_TEST(prefix_aware_gives_up_the_match_when_load_is_uneven),
        ARENA_TEST(prefix_aware_forgets_what_outgrows_its_index),
        ARENA_TEST(shared_first_block_draws_no_crowd),
        ARENA_TEST(kv_cost_weighs_cached_blocks_against_load),
        ARENA_TEST(kv_cost_draws_by_temperature_and_knows_only_what_was_reported),
        ARENA_TEST(lagging_router_still_knows_the_earlier_turns),
        ARENA_TEST(lagging_router_does_not_see_what_a_request_adds_after_the_poll),
        ARENA_TEST(kv_cost_credits_blocks_in_a_tier),
        ARENA_TEST(weighted_sums_its_three_scores),
        ARENA_TEST(published_gauges_show_a_prefill_only_once_its_step_has_ended),
        ARENA_TEST(published_gauges_count_only_the_requests_that_a_scheduler_has_left_waiting),
        ARENA_TEST(weighted_looks_beyond_a_long_system_prompt),
        ARENA_TEST(weighted_hears_of_evictions_only_through_kv_events),
        ARENA_TEST(weighted_can_weigh_a_match_in_the_first_tier),
        ARENA_TEST(weighted_can_spread_cold_prompts_in_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
