/* Working-set admission, its fairness, its view of the tiers and the predictive router, worked out
 * from the rules. Blocks have 4 tokens, and a step takes 1 s. With a budget of 32 tokens a step, a
 * prefill costs a busy replica 1/32 s a token. */
#include "sim/policy.h"
#include "tests/reference/worked.h"

#define TURNS 60
#define PAUSE_S 10.0
#define TAUGHT_S (TURNS * PAUSE_S)
#define UNFAIR "predictive:projection=off:fairness=off"

static void add_turns(Arena *arena, Trial *trial, double time_s)
{
    trial_add_named(arena, trial, time_s, 33, 1, "abcdefgh");
    trial_add_named(arena, trial, time_s + 2, 33, 1, "ijklmnop");
}

/* Two conversations of 8 blocks have come back every 10 s. After their last turns, a request of one
 * token starts to decode, and runs from 604 s to 624 s in at most 5 blocks. */
static Trial two_conversations(Arena *arena, int64_t blocks)
{
    Trial trial = trial_of(blocks);
    trial.config.engine.max_num_batched_tokens = 32;
    trial.config.engine.reuse_empty_blocks_first = true;
    for (int turn = 0; turn <= TURNS; turn++) {
        add_turns(arena, &trial, turn * PAUSE_S);
    }
    trial_add(arena, &trial, TAUGHT_S + 4, 1, 20);
    return trial;
}

/* Adds a prompt that nobody has sent before, and returns its id. */
static int32_t add_miss(Arena *arena, Trial *trial, double after_s, int32_t prompt_tokens)
{
    trial_add(arena, trial, TAUGHT_S + after_s, prompt_tokens, 1);
    return trial->count - 1;
}

static KvsimOutcome outcome_under(Arena *arena, Trial *trial, const char *policy, int32_t id)
{
    trial->config.policy = policy;
    return trial_replay(arena, trial).outcomes[id];
}

#define assert_starts(policy, id, after_s)                                                         \
    assert_near(ns_to_s(outcome_under(*state, &trial, policy, id).scheduled_ns),                   \
                TAUGHT_S + (after_s), 1e-8)

/* ---- Holding ---- */

static void a_miss_that_would_evict_a_live_conversation_waits_until_nothing_runs(void **state)
{
    Trial trial = two_conversations(*state, 22);
    const int32_t miss = add_miss(*state, &trial, 5, 30);
    const int32_t turn = trial.count;
    add_turns(*state, &trial, TAUGHT_S + PAUSE_S);
    add_turns(*state, &trial, TAUGHT_S + 2 * PAUSE_S);
    assert_starts(UNFAIR, miss, 24);
    assert_starts(UNFAIR, turn, 10);
    assert_int_equal(outcome_under(*state, &trial, UNFAIR, turn).cached_tokens, 32);

    const char *off = UNFAIR ":working_set=off";
    assert_starts(off, miss, 5);
    assert_true(outcome_under(*state, &trial, off, turn).cached_tokens +
                    outcome_under(*state, &trial, off, turn + 1).cached_tokens <
                64);
}

static void a_miss_that_fits_beside_the_conversations_starts_at_once(void **state)
{
    Trial trial = two_conversations(*state, 32);
    const int32_t miss = add_miss(*state, &trial, 5, 30);
    assert_starts(UNFAIR, miss, 5);
}

/* Either prompt fits beside the conversations. At 606 s the first has taken only 8 of its 24. */
static void a_prefill_under_way_counts_in_full(void **state)
{
    Trial trial = two_conversations(*state, 44);
    const int32_t first = add_miss(*state, &trial, 5, 96);
    const int32_t second = add_miss(*state, &trial, 5.5, 24);
    assert_starts(UNFAIR, first, 5);
    assert_true(outcome_under(*state, &trial, UNFAIR, second).scheduled_ns >=
                outcome_under(*state, &trial, UNFAIR, first).finish_ns);
}

static void a_hold_that_costs_more_than_it_saves_is_not_made(void **state)
{
    Trial trial = two_conversations(*state, 22);
    const int32_t miss = add_miss(*state, &trial, 5, 30);
    assert_starts(UNFAIR ":hold_cost=1000", miss, 5);
}

static void an_urgent_miss_is_never_held(void **state)
{
    Trial trial = two_conversations(*state, 22);
    const int32_t miss = add_miss(*state, &trial, 5, 30);
    trial.requests[miss].priority = -1;
    assert_starts(UNFAIR, miss, 5);
}

/* ---- Fairness ---- */

/* A long prompt takes 1.03 s. With only 0.75 of one ahead, it is overdue at 605 + 4.6 s. */
static void an_overdue_request_starts_at_the_next_step(void **state)
{
    Trial trial = two_conversations(*state, 22);
    const int32_t miss = add_miss(*state, &trial, 5, 30);
    assert_starts("predictive:projection=off:patience=6", miss, 10);
}

/* The first one's prefill of 30/32 s is a tenth of 9.4 s. */
static void overdue_requests_start_at_the_pace_of_their_share(void **state)
{
    Trial trial = two_conversations(*state, 22);
    const int32_t first = add_miss(*state, &trial, 5, 30);
    const int32_t second = add_miss(*state, &trial, 5, 30);
    const char *policy = "predictive:projection=off:patience=0.5:held_share=0.1";
    assert_starts(policy, first, 6);
    assert_starts(policy, second, 16);
}

/* At 624 s the older has waited 19 s: little of 77 s, and most of 23 s. */
static void the_shortest_goes_first_unless_the_oldest_is_nearly_overdue(void **state)
{
    Trial trial = two_conversations(*state, 22);
    const int32_t older = add_miss(*state, &trial, 5, 32);
    const int32_t shorter = add_miss(*state, &trial, 6, 30);
    assert_starts("predictive:projection=off:patience=100", shorter, 24);
    assert_starts("predictive:projection=off:patience=30", older, 24);
}

/* ---- Tiers ---- */

static void add_tier(Trial *trial, int64_t blocks, double blocks_per_s)
{
    trial->config.engine.block_bytes = 1000;
    trial->config.tier_count = 1;
    trial->config.tiers[0] = (KvsimTier){.capacity_bytes = 1000 * blocks,
                                         .bandwidth_bytes_per_s = 1000 * blocks_per_s,
                                         .write_policy = KVSIM_WRITE_THROUGH};
}

/* Computing makes 8 blocks a second. */
static void the_working_set_may_fill_a_tier_that_is_quicker_than_computing(void **state)
{
    Trial trial = two_conversations(*state, 22);
    const int32_t miss = add_miss(*state, &trial, 5, 30);
    add_tier(&trial, 100, 1000);
    assert_starts(UNFAIR, miss, 5);
    assert_starts(UNFAIR ":tier_hits=off", miss, 24);
    add_tier(&trial, 100, 4);
    assert_starts(UNFAIR, miss, 24);
}

static int32_t found_on_gpu, found_in_tier, found_in_missing_tier;

static void look_up(void *state, KvsimEvent event, const KvsimJob *job)
{
    KvsimHost *host = state;
    if (event == KVSIM_EVENT_ARRIVED) {
        found_on_gpu = host->hit_tokens(host, job);
        found_in_tier = host->tier_hit_tokens(host, job, 0);
        found_in_missing_tier = host->tier_hit_tokens(host, job, 1);
    }
}

/* The second prompt takes the whole pool, so only the tier still has "ab". */
static void a_plugin_sees_what_a_tier_holds(void **state)
{
    static const KvsimPart part = {
        .name = "looks", .summary = "looks", .decision = KVSIM_PREFETCH, .notify = look_up};
    const KvsimPlugin plugin = {.abi = KVSIM_POLICY_ABI,
                                .parts = (const KvsimPart *const[]){&part, NULL}};
    Trial trial = trial_under("lru:prefetch=looks", 5);
    trial.config.plugins = (const KvsimPlugin *const[]){&plugin};
    trial.config.plugin_count = 1;
    add_tier(&trial, 100, 1000);
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 10, 20, 1, "vwxyz");
    trial_add_named(*state, &trial, 20, 13, 1, "abc");
    trial_replay(*state, &trial);
    assert_int_equal(found_on_gpu, 0);
    assert_int_equal(found_in_tier, 8);
    assert_int_equal(found_in_missing_tier, 0);
}

/* ---- The router ---- */

/* Nothing is in flight when a conversation opens, so only the one that is expected back on a
 * replica tells the two apart. A tie would be broken by the seed. */
static void a_new_conversation_goes_where_none_is_expected_back(void **state)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        Trial trial = trial_of(22);
        trial.config.seed = seed;
        trial.config.fleet.replicas = 2;
        trial.config.fleet.router = "predictive";
        for (int turn = 0; turn < 5; turn++) {
            trial_add_named(*state, &trial, turn * PAUSE_S, 33, 1, "abcdefgh");
        }
        trial_add_named(*state, &trial, 45, 33, 1, "ijklmnop");
        add_turns(*state, &trial, 50);
        const KvsimOutcome *outcomes = trial_replay(*state, &trial).outcomes;
        assert_int_not_equal(outcomes[5].replica, outcomes[4].replica);
        assert_int_equal(outcomes[6].cached_tokens, 32);
        assert_int_equal(outcomes[7].cached_tokens, 32);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_miss_that_would_evict_a_live_conversation_waits_until_nothing_runs),
        ARENA_TEST(a_miss_that_fits_beside_the_conversations_starts_at_once),
        ARENA_TEST(a_prefill_under_way_counts_in_full),
        ARENA_TEST(a_hold_that_costs_more_than_it_saves_is_not_made),
        ARENA_TEST(an_urgent_miss_is_never_held),
        ARENA_TEST(an_overdue_request_starts_at_the_next_step),
        ARENA_TEST(overdue_requests_start_at_the_pace_of_their_share),
        ARENA_TEST(the_shortest_goes_first_unless_the_oldest_is_nearly_overdue),
        ARENA_TEST(the_working_set_may_fill_a_tier_that_is_quicker_than_computing),
        ARENA_TEST(a_plugin_sees_what_a_tier_holds),
        ARENA_TEST(a_new_conversation_goes_where_none_is_expected_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
