/* Multi-LoRA, speculative decoding, V0's scheduling and stop tokens, worked out from the rules. */
#include "tests/reference/worked.h"

static void add_with_adapter(Arena *arena, Trial *trial, double arrival_s, int32_t output_tokens,
                             uint64_t adapter)
{
    trial_add_named(arena, trial, arrival_s, 5, output_tokens, "a")->adapter = adapter;
}

static void request_for_another_adapter_is_passed_over_and_then_goes_first(void **state)
{
    Trial trial = trial_of(20);
    trial.config.engine.max_loras = 1;
    add_with_adapter(*state, &trial, 0, 3, 1);
    add_with_adapter(*state, &trial, 0, 1, 2);
    add_with_adapter(*state, &trial, 0, 1, 1);
    add_with_adapter(*state, &trial, 0, 1, 0);
    add_with_adapter(*state, &trial, 3, 1, 1);
    /* The same prompt is a hit only under the same adapter. */
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 3, 0, 0);
    assert_served(replay.outcomes[1], 4, 4, 0, 0);
    assert_served(replay.outcomes[2], 1, 1, 0, 4);
    assert_served(replay.outcomes[3], 1, 1, 0, 0);
    assert_served(replay.outcomes[4], 5, 5, 0, 4);
    assert_near(replay.result->wait_share[KVSIM_WAIT_ADAPTER], 4 / 5.0, 1e-12);
}

static void adapter_loads_into_the_least_recently_used_slot(void **state)
{
    const uint64_t adapters[] = {1, 2, 1, 3, 1, 2};
    const bool loads[] = {true, true, false, true, false, true};
    Trial trial = trial_of(20);
    trial.config.engine.enable_prefix_caching = false;
    trial.config.engine.max_loras = 2;
    trial.config.engine.lora_load_ns = NS_PER_S / 2;
    for (size_t i = 0; i < COUNT_OF(adapters); i++) {
        add_with_adapter(*state, &trial, 10.0 * (double)i, 1, adapters[i]);
    }
    const TrialReplay replay = trial_replay(*state, &trial);
    for (size_t i = 0; i < COUNT_OF(adapters); i++) {
        const double end_s = 10.0 * (double)i + (loads[i] ? 1.5 : 1);
        assert_served(replay.outcomes[i], end_s, end_s, 0, 0);
    }
    assert_int_equal(replay.result->adapter_loads, 4);
}

static Trial speculative_trial(int64_t kv_blocks, double acceptance_rate)
{
    Trial trial = trial_of(kv_blocks);
    trial.config.engine.num_speculative_tokens = 3;
    trial.config.engine.acceptance_rate = acceptance_rate;
    return trial;
}

static void accepted_drafts_come_out_together_and_are_cut_at_the_stop(void **state)
{
    Trial trial = speculative_trial(20, 1);
    trial.config.engine.draft_token_ns = NS_PER_S / 4;
    trial_add(*state, &trial, 0, 4, 9);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 4.5, 0, 0);
    assert_int_equal(replay.result->accepted_draft_tokens, 6);
    assert_int_equal(replay.result->rejected_draft_tokens, 0);
    assert_int_equal(replay.result->itl_s.count, 2);
    trial.requests[0].output_tokens = 7;
    const KvsimOutcome cut = trial_replay(*state, &trial).outcomes[0];
    assert_served(cut, 1, 4.5, 0, 0);
    assert_int_equal(cut.output_tokens, 7);
}

static void rejected_drafts_cost_compute_and_are_never_cached(void **state)
{
    Trial trial = speculative_trial(20, 0);
    trial.config.step = (KvsimStepModel){.token_s = 1};
    trial_add_named(*state, &trial, 0, 4, 4, "abc");
    trial_add_named(*state, &trial, 100, 13, 1, "abc");
    /* Seven tokens get KV, although drafts reach as far as the tenth. */
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 4, 16, 0, 0);
    assert_int_equal(replay.outcomes[1].cached_tokens, 4);
    assert_int_equal(replay.result->accepted_draft_tokens, 0);
    assert_int_equal(replay.result->rejected_draft_tokens, 9);
}

static void short_budget_cuts_drafts(void **state)
{
    Trial trial = speculative_trial(20, 1);
    trial.config.engine.max_num_batched_tokens = 6;
    trial_add(*state, &trial, 0, 3, 13);
    trial_add(*state, &trial, 0, 3, 5);
    /* Each step gives the first 4 tokens and the second 2. */
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 4, 0, 0);
    assert_served(replay.outcomes[1], 1, 3, 0, 0);
}

static void tokens_per_step_follow_the_geometric_sum(void **state)
{
    Trial trial = speculative_trial(10000, 0.5);
    trial.config.check_invariants = false;
    trial_add(*state, &trial, 0, 1, 30000);
    /* The standard error is 1.05 / sqrt(16,000 steps), under 0.01. */
    const KvsimResult *result = trial_replay(*state, &trial).result;
    assert_near(30000.0 / (double)result->steps, 1 + 0.5 + 0.25 + 0.125, 0.03);
}

static void lookahead_slots_are_held_by_running_requests_but_not_at_admission(void **state)
{
    Trial trial = speculative_trial(10, 1);
    trial.config.engine.lookahead_tokens = 3;
    trial_add(*state, &trial, 0, 4, 1);
    assert_near(trial_replay(*state, &trial).result->block_utilization_peak, 0.1, 1e-12);
    trial.requests[0].output_tokens = 5; /* 4 + 4 + 3 slots */
    assert_near(trial_replay(*state, &trial).result->block_utilization_peak, 0.3, 1e-12);
}

static void lookahead_slots_do_not_keep_a_prompt_that_fits_from_finishing(void **state)
{
    Trial trial = speculative_trial(4, 1);
    trial.config.engine.lookahead_tokens = 3;
    trial.config.engine.enable_prefix_caching = false;
    trial.config.engine.max_num_batched_tokens = 8;
    trial_add(*state, &trial, 0, 15, 1);
    assert_served(trial_replay(*state, &trial).outcomes[0], 2, 2, 0, 0);
}

static void under_v0_decodes_stall_while_a_prompt_is_computed(void **state)
{
    Trial trial = trial_of(20);
    trial_add(*state, &trial, 0, 4, 3);
    trial_add(*state, &trial, 1, 4, 2);
    assert_served(worked_replay(*state, &trial).outcomes[0], 1, 3, 0, 0);
    trial.config.engine.prefill_first = true;
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 4, 0, 0);
    assert_served(replay.outcomes[1], 2, 3, 0, 0);
}

static void stop_token_wastes_one_decode_when_async(void **state)
{
    Trial trial = trial_of(20);
    trial.config.engine.async_scheduling = true;
    trial_add(*state, &trial, 0, 4, 2);
    trial_add(*state, &trial, 2, 4, 1);
    assert_served(worked_replay(*state, &trial).outcomes[1], 3, 3, 0, 0);
    trial.requests[0].max_tokens = 100;
    const TrialReplay replay = worked_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 2, 0, 0);
    assert_served(replay.outcomes[1], 4, 4, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(request_for_another_adapter_is_passed_over_and_then_goes_first),
        ARENA_TEST(adapter_loads_into_the_least_recently_used_slot),
        ARENA_TEST(accepted_drafts_come_out_together_and_are_cut_at_the_stop),
        ARENA_TEST(rejected_drafts_cost_compute_and_are_never_cached),
        ARENA_TEST(short_budget_cuts_drafts),
        ARENA_TEST(tokens_per_step_follow_the_geometric_sum),
        ARENA_TEST(lookahead_slots_are_held_by_running_requests_but_not_at_admission),
        ARENA_TEST(lookahead_slots_do_not_keep_a_prompt_that_fits_from_finishing),
        ARENA_TEST(under_v0_decodes_stall_while_a_prompt_is_computed),
        ARENA_TEST(stop_token_wastes_one_decode_when_async),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
