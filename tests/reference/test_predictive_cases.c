/* Each part of the predictive policy, worked out from the rules and then switched off: 4-token
 * blocks and 1-second steps. */
#include "sim/policies/forecast/bandit.h"
#include "tests/reference/worked.h"

static TrialReplay replay_under(Arena *arena, Trial *trial, const char *policy)
{
    trial->config.policy = policy;
    return trial_replay(arena, trial);
}

static double first_token_s(Arena *arena, Trial *trial, const char *policy, int32_t id)
{
    return ns_to_s(replay_under(arena, trial, policy).outcomes[id].first_token_ns);
}

#define assert_first_token(policy, id, time_s)                                                     \
    assert_near(first_token_s(*state, &trial, policy, id), time_s, 1e-8)

static KvsimRequest *add_capped(Arena *arena, Trial *trial, double arrival_s, int32_t prompt_tokens,
                                int32_t output_tokens)
{
    KvsimRequest *request = trial_add(arena, trial, arrival_s, prompt_tokens, output_tokens);
    request->max_tokens = output_tokens;
    return request;
}

static int64_t reserved_at(Arena *arena, Trial *trial, const char *policy, size_t second)
{
    trial->config.policy = policy;
    const TrialReplay replay = trial_watch(arena, trial, (TrialWatch){.sample_every_ns = NS_PER_S});
    assert_true(second < replay.samples.count);
    return replay.samples.items[second].replicas[0].reserved_blocks;
}

/* ---- The projected peak ---- */

static void a_request_waits_until_the_peak_fits(void **state)
{
    for (int64_t blocks = 7; blocks <= 8; blocks++) { /* each ends with 4 */
        Trial trial = trial_of(blocks);
        add_capped(*state, &trial, 0, 4, 13);
        add_capped(*state, &trial, 0, 4, 13);
        const double start_s = blocks == 8 ? 0 : 13;
        const TrialReplay replay = replay_under(*state, &trial, "predictive");
        assert_served(replay.outcomes[1], start_s + 1, start_s + 13, 0, 0);
        const TrialReplay bold = replay_under(*state, &trial, "predictive:projection=off");
        assert_int_equal(bold.result->preemptions, blocks == 7);
    }
}

/* One request every 100 s, so each runs alone. */
static void teach(Arena *arena, Trial *trial, int count, int32_t output_tokens, uint64_t adapter)
{
    for (int i = 0; i < count; i++) {
        trial_add(arena, trial, 100.0 * trial->count, 4, output_tokens)->adapter = adapter;
    }
}

/* In a pool of 6, two outputs of 2 tokens fit together, and two of 13 do not. */
static bool pair_starts_together(Arena *arena, const Trial *taught, const char *policy,
                                 uint64_t adapter)
{
    Trial trial = trial_copy(arena, taught);
    trial_add(arena, &trial, 100.0 * taught->count, 4, 2)->adapter = adapter;
    trial_add(arena, &trial, 100.0 * taught->count, 4, 2)->adapter = adapter;
    const KvsimOutcome *pair = replay_under(arena, &trial, policy).outcomes + taught->count;
    return pair[0].scheduled_ns == pair[1].scheduled_ns;
}

static void output_lengths_are_learned(void **state)
{
    Trial none = trial_of(6), brief = trial_of(6), lengthy = trial_of(6);
    teach(*state, &brief, 40, 2, 0);
    teach(*state, &lengthy, 40, 13, 0);
    assert_true(pair_starts_together(*state, &none, "predictive", 0));
    assert_false(pair_starts_together(*state, &none, "predictive:cold_share=0", 0));
    assert_true(
        pair_starts_together(*state, &none, "predictive:cold_share=0:prior_output_tokens=1", 0));
    assert_true(pair_starts_together(*state, &brief, "predictive", 0));
    assert_false(pair_starts_together(*state, &lengthy, "predictive", 0));
}

/* Three of these fit the pool of 48 tokens at their peak, and (48 - 6.5) / (4 + 6.5) = 3.95 when
 * evenly spaced. Each runs for 13 s, so starts are 3.29 s apart: the fourth step after the last. */
static void equally_long_outputs_start_evenly_spaced(void **state)
{
    Trial trial = trial_of(12);
    teach(*state, &trial, 8, 13, 0);
    for (int i = 0; i < 20; i++) {
        add_capped(*state, &trial, 1000, 4, 13);
    }
    assert_first_token("predictive", 10, 1001); /* nobody has waited for blocks yet */
    assert_first_token("predictive", 11, 1005);
    assert_first_token("predictive", 12, 1009);
    assert_first_token("predictive:pacing=off", 12, 1014);
    const double last_s = first_token_s(*state, &trial, "predictive", 27);
    trial.config.plain_walk = true;
    assert_first_token("predictive", 27, last_s);
}

static void each_adapter_has_its_own_lengths(void **state)
{
    Trial trial = trial_of(6);
    for (int i = 0; i < 100; i++) {
        teach(*state, &trial, 1, 2, 1);
        teach(*state, &trial, 1, 13, 2);
    }
    assert_true(pair_starts_together(*state, &trial, "predictive", 1));
    assert_false(pair_starts_together(*state, &trial, "predictive", 2));
}

static void old_lengths_fade(void **state)
{
    Trial trial = trial_of(6);
    teach(*state, &trial, 500, 13, 0);
    teach(*state, &trial, 600, 2, 0);
    assert_true(pair_starts_together(*state, &trial, "predictive:length_window=10", 0));
    assert_false(pair_starts_together(*state, &trial, "predictive:length_window=100000", 0));
}

/* ---- Cohorts ---- */

static void a_small_request_reserves_on_arrival_for_a_short_time(void **state)
{
    Trial trial = trial_of(20);
    trial.config.engine.max_num_seqs = 1;
    add_capped(*state, &trial, 0, 4, 9);
    add_capped(*state, &trial, 2.5, 8, 1);
    assert_int_equal(reserved_at(*state, &trial, "predictive:cohorts=on:reserve_timeout_s=2", 4),
                     2);
    assert_int_equal(reserved_at(*state, &trial, "predictive:cohorts=on:reserve_timeout_s=2", 5),
                     0);
    assert_int_equal(reserved_at(*state, &trial, "predictive:reserve_timeout_s=2", 4), 0);
    assert_int_equal(
        reserved_at(*state, &trial, "predictive:cohorts=on:reserve_timeout_s=2:small_tokens=8", 4),
        0);
}

static void a_large_request_reserves_once_it_is_among_the_first_five(void **state)
{
    Trial trial = trial_of(100);
    trial.config.engine.max_num_seqs = 1;
    for (int i = 0; i < 6; i++) {
        add_capped(*state, &trial, 0, 4, 3);
    }
    add_capped(*state, &trial, 0, 40, 1);
    const char *policy =
        "predictive:cohorts=on:small_tokens=0:large_tokens=32:prior_output_tokens=3";
    assert_int_equal(reserved_at(*state, &trial, policy, 2), 0);
    assert_int_equal(reserved_at(*state, &trial, policy, 4), 10);
    assert_first_token(policy, 6, 19);
}

static void low_priority_leaves_room_for_high(void **state)
{
    Trial trial = trial_of(10);
    add_capped(*state, &trial, 0, 16, 1);
    add_capped(*state, &trial, 10, 16, 4)->priority = 1;
    add_capped(*state, &trial, 10, 12, 4)->priority = 1;
    add_capped(*state, &trial, 11.5, 16, 1);
    assert_first_token("predictive:cohorts=on:urgent_share=0.5", 3, 13);
    assert_first_token("predictive:urgent_share=0.5", 3, 15);
}

/* ---- Passing a blocked head ---- */

static void small_requests_pass_a_head_that_they_do_not_delay(void **state)
{
    Trial trial = trial_of(10);
    add_capped(*state, &trial, 0, 25, 4); /* 7 blocks, for 4 s */
    add_capped(*state, &trial, 0, 20, 1);
    for (int i = 0; i < 3; i++) {
        add_capped(*state, &trial, 0, 4, 1);
    }
    assert_first_token("predictive", 1, 5);
    assert_first_token("predictive", 2, 1);
    assert_first_token("predictive", 4, 3);
    assert_first_token("predictive:most_passes=2", 4, 5);
    assert_first_token("predictive:backfill=off", 1, 5);
    assert_first_token("predictive:backfill=off", 2, 5);
}

static void nobody_passes_a_head_that_would_wait_for_it(void **state)
{
    Trial trial = trial_of(12);
    add_capped(*state, &trial, 0, 25, 4);
    add_capped(*state, &trial, 0, 48, 1);
    add_capped(*state, &trial, 0, 4, 9);
    assert_first_token("predictive", 1, 5);
    assert_first_token("predictive", 2, 6);
}

/* ---- Order and victim ---- */

static void priority_is_a_bias_unless_the_engine_makes_it_strict(void **state)
{
    Trial trial = trial_of(20);
    trial.config.engine.max_num_seqs = 1;
    add_capped(*state, &trial, 0, 4, 10);
    add_capped(*state, &trial, 1, 4, 1)->priority = 1; /* as if at 6 s */
    add_capped(*state, &trial, 5, 4, 1);
    add_capped(*state, &trial, 7, 4, 1);
    assert_first_token("predictive", 1, 12);
    assert_first_token("predictive:priority_bias_s=0", 1, 11);
    trial.config.engine.priority_scheduling = true;
    assert_first_token("predictive", 1, 13);
}

static void a_burst_favours_what_will_free_blocks_soonest(void **state)
{
    Trial trial = trial_of(4);
    add_capped(*state, &trial, 0, 12, 1);
    add_capped(*state, &trial, 0, 12, 1);
    trial_add(*state, &trial, 0, 12, 3);
    add_capped(*state, &trial, 0.1, 12, 1);
    assert_first_token("predictive", 3, 3);
    assert_first_token("predictive:burst_bias_s=0", 3, 6);
}

/* In the second step each needs a block, and only two are free. */
static void the_victim_is_the_least_urgent_with_the_least_work(void **state)
{
    Trial trial = trial_of(8);
    trial_add(*state, &trial, 0, 4, 2); /* the least work, but the oldest */
    trial_add(*state, &trial, 0, 8, 2);
    trial_add(*state, &trial, 0, 12, 2);
    TrialReplay replay = replay_under(*state, &trial, "lru:victim=least-work");
    assert_int_equal(replay.result->preemptions, 1);
    assert_int_equal(replay.outcomes[1].preemptions, 1);
    trial.requests[0].priority = 1;
    replay = replay_under(*state, &trial, "lru:victim=least-work");
    assert_int_equal(replay.result->preemptions, 1);
    assert_int_equal(replay.outcomes[0].preemptions, 1);
}

/* ---- Tiers ---- */

static Trial tiered_trial(int64_t blocks, KvsimWritePolicy write_policy, double blocks_per_s)
{
    Trial trial = trial_of(blocks);
    trial.config.engine.block_bytes = 1000;
    trial.config.engine.reuse_empty_blocks_first = true;
    trial.config.step = (KvsimStepModel){.token_s = 1};
    trial.config.tier_count = 1;
    trial.config.tiers[0] = (KvsimTier){.capacity_bytes = 100000,
                                        .bandwidth_bytes_per_s = 1000 * blocks_per_s,
                                        .write_policy = write_policy};
    return trial;
}

/* A token takes 1 s, and loading "ab" back takes 2 s. */
static void a_waiting_prefix_is_loaded_while_another_request_runs(void **state)
{
    Trial trial = tiered_trial(5, KVSIM_WRITE_THROUGH, 1);
    trial.config.engine.max_num_seqs = 1;
    trial_add_named(*state, &trial, 0, 9, 1, "ab");
    trial_add_named(*state, &trial, 100, 20, 1, "vwxyz");
    trial_add(*state, &trial, 200, 4, 1);
    trial_add_named(*state, &trial, 201, 9, 1, "ab");
    assert_first_token("lru", 3, 208); /* behind the write of the other's block */
    assert_first_token("lru:prefetch=queue", 3, 205);
}

/* The third is swapped out, which takes 5 s, and the others' growth leaves 1 of its 5 blocks
 * cached. At 11 s the second frees 3: too few to resume it, but they can be loaded before the first
 * ends. */
static void swapped_state_is_loaded_into_blocks_as_they_come_free(void **state)
{
    Trial trial = tiered_trial(7, KVSIM_WRITE_NONE, 1);
    trial.config.step = (KvsimStepModel){.fixed_s = 1};
    trial.config.engine.swap_on_preemption = true;
    trial_add(*state, &trial, 0, 4, 9);
    trial_add(*state, &trial, 0, 4, 6);
    trial_add(*state, &trial, 0, 20, 2);
    assert_served(replay_under(*state, &trial, "lru").outcomes[2], 1, 14 + 4 + 1, 1, 0);
    const TrialReplay early = replay_under(*state, &trial, "lru:prefetch=queue");
    assert_served(early.outcomes[2], 1, 14 + 1 + 1, 1, 0);
}

static int64_t swaps_of_long_prompts(Arena *arena, const char *policy, double blocks_per_s)
{
    Trial trial = tiered_trial(8, KVSIM_WRITE_NONE, blocks_per_s);
    for (int i = 0; i < 3; i++) {
        trial_add(arena, &trial, 0, 16, 3);
    }
    const KvsimResult *result = replay_under(arena, &trial, policy).result;
    assert_true(result->preemptions > 0);
    return result->swaps;
}

static void long_prompts_spill_to_the_host_if_that_is_quicker(void **state)
{
    assert_true(swaps_of_long_prompts(*state, "lru:victim=least-work", 8) > 0);
    assert_int_equal(swaps_of_long_prompts(*state, "lru:victim=least-work", 0.1), 0);
    assert_int_equal(swaps_of_long_prompts(*state, "lru:victim=least-work:spill=off", 8), 0);
}

/* ---- Refusing ---- */

/* One request runs at a time, for 1 s. Each priority alone would load the replica to 0.8. */
static Trial overloaded_trial(Arena *arena)
{
    Trial trial = trial_of(4);
    for (int i = 0; i < 200; i++) {
        add_capped(arena, &trial, i / 1.6, 16, 1)->priority = i % 2;
    }
    return trial;
}

static void assert_only_low_priority_is_refused(const KvsimResult *result)
{
    assert_int_equal(result->classes[0].requests.rejected, 0);
    /* Arrivals take 125 s, so about 125 can be served, and a short queue after them. */
    assert_in_range(result->classes[1].requests.rejected, 65, 75);
}

static void with_an_slo_low_priority_is_refused_first(void **state)
{
    Trial trial = overloaded_trial(*state);
    assert_int_equal(replay_under(*state, &trial, "predictive").result->requests.rejected, 0);
    trial.config.slo.ttft_ns = 10 * NS_PER_S;
    assert_only_low_priority_is_refused(replay_under(*state, &trial, "predictive").result);
    const TrialReplay off = replay_under(*state, &trial, "predictive:admission=off");
    assert_int_equal(off.result->requests.rejected, 0);
}

static void with_a_queue_limit_low_priority_is_refused_first(void **state)
{
    Trial trial = overloaded_trial(*state);
    trial.config.fleet.door.max_queued_requests = 10;
    assert_only_low_priority_is_refused(replay_under(*state, &trial, "predictive").result);
    assert_true(replay_under(*state, &trial, "lru").result->classes[0].requests.rejected > 0);
}

static void a_refused_client_is_told_to_back_off(void **state)
{
    Trial trial = overloaded_trial(*state);
    trial.config.slo.ttft_ns = 10 * NS_PER_S;
    trial.config.fleet.clients.retries = 1;
    trial.config.fleet.clients.back_off_ns = 1;
    /* The last low-priority refusals come after 120 s, and their retries a minute later. */
    assert_true(replay_under(*state, &trial, "predictive:back_off_s=60").result->duration_s > 180);
    assert_true(replay_under(*state, &trial, "predictive").result->duration_s < 150);
}

/* ---- Forecast and feedback ---- */

/* 8 blocks arrive each second and 4 leave, so "same as now" is 20 blocks short after 5 s. */
static void the_forecast_follows_a_growing_queue(void **state)
{
    Trial trial = trial_of(4);
    for (int i = 0; i < 2000; i++) {
        add_capped(*state, &trial, i / 2.0, 15, 1);
    }
    const KvsimResult *result = replay_under(*state, &trial, "predictive:horizon_s=5").result;
    assert_true(result->forecasts > 10);
    assert_near(result->naive_error_blocks, 20, 2);
    assert_true(result->forecast_error_blocks < result->naive_error_blocks / 2);
    assert_int_equal(replay_under(*state, &trial, "predictive:predictor=off").result->forecasts, 0);
}

/* Outputs of 1 to 97 tokens, all waiting from the start. */
static const KvsimResult *saturated(Arena *arena, const char *policy)
{
    Trial trial = trial_of(400);
    trial.config.engine.max_num_seqs = 64; /* so that the pool is the limit */
    for (int i = 0; i < 2000; i++) {
        trial_add(arena, &trial, 0, 64, 1 + i * 37 % 97);
    }
    return replay_under(arena, &trial, policy).result;
}

static void feedback_grows_careful_after_preemptions(void **state)
{
    const int64_t fixed = saturated(*state, "predictive:caution=-0.9:feedback=off")->preemptions;
    assert_in_range(saturated(*state, "predictive:caution=-0.9")->preemptions, 0, fixed / 2);
}

static void feedback_grows_bold_when_blocks_sit_idle_but_not_at_first(void **state)
{
    const double fixed = saturated(*state, "predictive:caution=6:feedback=off")->duration_s;
    assert_in_range(saturated(*state, "predictive:caution=6")->duration_s, 0, 0.97 * fixed);
    const double early = saturated(*state, "predictive:caution=6:conservative_s=1e6")->duration_s;
    assert_near(early, fixed, 1e-9);
}

static void the_bandit_finds_the_cheapest_arm_of_each_context(void **state)
{
    (void)state;
    Bandit bandit = {0};
    for (int32_t shift = 0; shift <= 2; shift += 2) { /* and follows it when it moves */
        int32_t best_pulls = 0;
        for (int32_t round = 0; round < 2000; round++) {
            const int32_t context = round % 2, best = context + shift;
            const int32_t arm = bandit_choose(&bandit, context);
            bandit_learn(&bandit, context, arm, arm == best ? 1 : 2);
            best_pulls += arm == best;
        }
        assert_true(best_pulls > 1400);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_request_waits_until_the_peak_fits),
        ARENA_TEST(output_lengths_are_learned),
        ARENA_TEST(equally_long_outputs_start_evenly_spaced),
        ARENA_TEST(each_adapter_has_its_own_lengths),
        ARENA_TEST(old_lengths_fade),
        ARENA_TEST(a_small_request_reserves_on_arrival_for_a_short_time),
        ARENA_TEST(a_large_request_reserves_once_it_is_among_the_first_five),
        ARENA_TEST(low_priority_leaves_room_for_high),
        ARENA_TEST(small_requests_pass_a_head_that_they_do_not_delay),
        ARENA_TEST(nobody_passes_a_head_that_would_wait_for_it),
        ARENA_TEST(priority_is_a_bias_unless_the_engine_makes_it_strict),
        ARENA_TEST(a_burst_favours_what_will_free_blocks_soonest),
        ARENA_TEST(the_victim_is_the_least_urgent_with_the_least_work),
        ARENA_TEST(a_waiting_prefix_is_loaded_while_another_request_runs),
        ARENA_TEST(swapped_state_is_loaded_into_blocks_as_they_come_free),
        ARENA_TEST(long_prompts_spill_to_the_host_if_that_is_quicker),
        ARENA_TEST(with_an_slo_low_priority_is_refused_first),
        ARENA_TEST(with_a_queue_limit_low_priority_is_refused_first),
        ARENA_TEST(a_refused_client_is_told_to_back_off),
        ARENA_TEST(the_forecast_follows_a_growing_queue),
        ARENA_TEST(feedback_grows_careful_after_preemptions),
        ARENA_TEST(feedback_grows_bold_when_blocks_sit_idle_but_not_at_first),
        ARENA_TEST(the_bandit_finds_the_cheapest_arm_of_each_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
