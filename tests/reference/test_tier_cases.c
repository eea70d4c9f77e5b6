/* Tiers and swap, worked out from the rules. A letter is one 4-token block. A token takes a second
 * to compute and a block an eighth of a second to move, so every time says what was done. */
#include <string.h>

#include "sim/base/text.h"
#include "tests/reference/worked.h"

enum {
    BLOCK_BYTES = 1000
};

static KvsimTier *add_tier(Trial *trial, int64_t blocks, KvsimWritePolicy write_policy)
{
    KvsimTier *tier = &trial->config.tiers[trial->config.tier_count++];
    *tier = (KvsimTier){.capacity_bytes = blocks * BLOCK_BYTES,
                        .bandwidth_bytes_per_s = 8 * BLOCK_BYTES,
                        .write_policy = write_policy};
    return tier;
}

static Trial tiered_trial(int64_t gpu_blocks, int64_t tier_blocks, KvsimWritePolicy write_policy)
{
    Trial trial = trial_of(gpu_blocks);
    trial.config.engine.block_bytes = BLOCK_BYTES;
    trial.config.engine.reuse_empty_blocks_first = true;
    trial.config.step = (KvsimStepModel){.token_s = 1};
    add_tier(&trial, tier_blocks, write_policy);
    return trial;
}

/* Each prompt is its letters and one token more, and comes 100 s after the last. */
static void add_prompts(Arena *arena, Trial *trial, const char *prompts)
{
    size_t count = 0;
    char **letters = text_split(arena, prompts, ' ', &count);
    for (size_t i = 0; i < count; i++) {
        const int32_t tokens = 4 * (int32_t)strlen(letters[i]) + 1;
        trial_add_named(arena, trial, 100.0 * trial->count, tokens, 1, letters[i]);
    }
}

static void write_through_keeps_what_the_gpu_loses(void **state)
{
    Trial trial = tiered_trial(3, 10, KVSIM_WRITE_THROUGH);
    add_prompts(*state, &trial, "ab xy ab");
    const TrialReplay replay = trial_replay(*state, &trial);
    const KvsimTierResult *tier = replay.result->tiers;
    assert_served(replay.outcomes[1], 109, 109, 0, 0); /* no step waits for a write */
    assert_served(replay.outcomes[2], 201.25, 201.25, 0, 8);
    assert_int_equal(tier->written_bytes, 4 * BLOCK_BYTES);
    assert_int_equal(tier->read_bytes, 2 * BLOCK_BYTES);
    assert_int_equal(tier->operations, 6);
    assert_int_equal(tier->hit_tokens, 8);
    assert_int_equal(tier->peak_blocks, 4);
    assert_near(tier->wait_s, 0.25, 1e-9);
    assert_near(tier->busy, 0.75 / 201.25, 1e-9);
    assert_near(replay.result->prefix_hit_rate, 8 / 27.0, 1e-12);
}

static void selective_keeps_only_what_has_been_hit(void **state)
{
    Trial trial = tiered_trial(3, 10, KVSIM_WRITE_SELECTIVE);
    add_prompts(*state, &trial, "ab ac xy ab xy");
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[3], 305.125, 305.125, 0, 4);
    assert_served(replay.outcomes[4], 409, 409, 0, 0);
    assert_int_equal(replay.result->tiers[0].written_bytes, BLOCK_BYTES);
}

static void write_back_copies_on_eviction_and_the_step_waits(void **state)
{
    Trial trial = tiered_trial(3, 10, KVSIM_WRITE_BACK);
    add_prompts(*state, &trial, "ab ab");
    assert_int_equal(trial_replay(*state, &trial).result->tiers[0].written_bytes, 0);
    add_prompts(*state, &trial, "xy ab xy");
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[2], 209.25, 209.25, 0, 0);
    /* Both xy's way out and ab's way in cross the one link. */
    assert_served(replay.outcomes[3], 301.5, 301.5, 0, 8);
    /* The tier still has ab, so evicting it again is free. */
    assert_served(replay.outcomes[4], 401.25, 401.25, 0, 8);
    assert_int_equal(replay.result->tiers[0].written_bytes, 4 * BLOCK_BYTES);
}

static void write_back_passes_evicted_blocks_down_the_stack(void **state)
{
    Trial trial = tiered_trial(3, 2, KVSIM_WRITE_THROUGH);
    add_tier(&trial, 10, KVSIM_WRITE_BACK);
    add_prompts(*state, &trial, "ab xy ab");
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[2], 201.25, 201.25, 0, 8);
    assert_int_equal(replay.result->tiers[0].hit_tokens, 0);
    assert_int_equal(replay.result->tiers[1].hit_tokens, 8);
}

static void each_level_supplies_only_what_those_above_lack(void **state)
{
    Trial trial = tiered_trial(4, 4, KVSIM_WRITE_THROUGH);
    add_tier(&trial, 10, KVSIM_WRITE_THROUGH)->latency_ns = NS_PER_S;
    add_prompts(*state, &trial, "abc xy abc");
    /* The GPU has kept a, the first tier ab and the second abc. */
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[2], 202.125, 202.125, 0, 12);
    assert_int_equal(replay.result->tiers[0].read_bytes, BLOCK_BYTES);
    assert_int_equal(replay.result->tiers[1].read_bytes, BLOCK_BYTES);
}

static void hit_is_recomputed_when_that_is_quicker(void **state)
{
    Trial trial = tiered_trial(3, 10, KVSIM_WRITE_THROUGH);
    add_prompts(*state, &trial, "ab xy ab");
    trial.config.tiers[0].latency_ns = 7 * NS_PER_S;
    assert_served(trial_replay(*state, &trial).outcomes[2], 208.25, 208.25, 0, 8);
    trial.config.tiers[0].latency_ns = 8 * NS_PER_S;
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[2], 209, 209, 0, 0);
    assert_int_equal(replay.result->tiers[0].declined_tokens, 8);
    assert_int_equal(replay.result->tiers[0].read_bytes, 0);
}

static void iops_limit_a_link_whose_bandwidth_would_not(void **state)
{
    Trial trial = tiered_trial(3, 10, KVSIM_WRITE_THROUGH);
    trial.config.tiers[0].iops = 2;
    add_prompts(*state, &trial, "ab xy ab");
    assert_served(trial_replay(*state, &trial).outcomes[2], 202, 202, 0, 8);
}

/* A block takes 8 s to write, so the link is busy with abc from 13 s to 37 s. */
static Trial backlogged_trial(Arena *arena)
{
    Trial trial = tiered_trial(30, 30, KVSIM_WRITE_THROUGH);
    trial.config.tiers[0].iops = 0.125;
    add_prompts(arena, &trial, "abc");
    return trial;
}

static void write_is_dropped_only_if_the_link_is_still_behind_when_its_request_ends(void **state)
{
    Trial trial = backlogged_trial(*state);
    trial_add_named(*state, &trial, 13, 9, 1, "xy");
    assert_int_equal(trial_replay(*state, &trial).result->tiers[0].dropped_blocks, 2);
    trial.requests[1].output_tokens = 20; /* it ends at 41 s, with seven full blocks */
    const KvsimTierResult *tier = trial_replay(*state, &trial).result->tiers;
    assert_int_equal(tier->dropped_blocks, 0);
    assert_int_equal(tier->peak_blocks, 3 + 7);
}

static void late_write_leaves_out_what_another_request_wrote_meanwhile(void **state)
{
    Trial trial = backlogged_trial(*state);
    trial_add_named(*state, &trial, 13, 13, 60, "axy");
    trial_add_named(*state, &trial, 40, 13, 1, "axy");
    /* abc, xy, and the 15 further blocks that the second request's 72 tokens fill. */
    assert_int_equal(trial_replay(*state, &trial).result->tiers[0].peak_blocks, 3 + 2 + 15);
}

static void load_holds_up_no_other_request(void **state)
{
    Trial trial = tiered_trial(4, 10, KVSIM_WRITE_THROUGH);
    trial.config.engine.max_num_seqs = 1;
    trial.config.tiers[0].latency_ns = 5 * NS_PER_S;
    add_prompts(*state, &trial, "ab xyz ab");
    trial_add(*state, &trial, 200, 2, 1);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[3], 202, 202, 0, 0);
    assert_served(replay.outcomes[2], 206.25, 206.25, 0, 8);
}

static void requests_that_need_the_same_blocks_share_one_load(void **state)
{
    Trial trial = tiered_trial(4, 10, KVSIM_WRITE_THROUGH);
    add_prompts(*state, &trial, "ab xyz ab");
    trial_add_named(*state, &trial, 200, 9, 1, "ab");
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[2], 202.25, 202.25, 0, 8);
    assert_served(replay.outcomes[3], 202.25, 202.25, 0, 8);
    assert_int_equal(replay.result->tiers[0].read_bytes, 2 * BLOCK_BYTES);
}

static void only_a_fleet_wide_tier_serves_another_replica(void **state)
{
    Trial trial = tiered_trial(3, 10, KVSIM_WRITE_THROUGH);
    trial.config.fleet.replicas = 2;
    add_prompts(*state, &trial, "ab ab");
    assert_served(trial_replay(*state, &trial).outcomes[1], 109, 109, 0, 0);
    trial.config.tiers[0].fleet_wide = true;
    assert_served(trial_replay(*state, &trial).outcomes[1], 101.25, 101.25, 0, 8);
    /* The write, from 9 s to 9.25 s, must be over first. */
    trial.requests[1].arrival_ns = s_to_ns(9.2);
    assert_int_equal(trial_replay(*state, &trial).outcomes[1].cached_tokens, 0);
}

static void failure_empties_a_tier_unless_it_is_replicated(void **state)
{
    Trial trial = tiered_trial(3, 10, KVSIM_WRITE_THROUGH);
    KvsimTier *tier = trial.config.tiers;
    tier->fail_ns = 150 * NS_PER_S;
    tier->rebuild_ns = 100 * NS_PER_S;
    tier->rebuild_bandwidth_share = 0.25;
    add_prompts(*state, &trial, "ab xy ab xy");
    assert_served(trial_replay(*state, &trial).outcomes[2], 209, 209, 0, 0);
    tier->replication = 2;
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[2], 202, 202, 0, 8);
    assert_served(replay.outcomes[3], 301.25, 301.25, 0, 8);
    assert_int_equal(replay.result->tiers[0].capacity_blocks, 5);
    assert_int_equal(replay.result->tiers[0].written_bytes, 8 * BLOCK_BYTES);
}

static void write_through_tier_no_larger_than_the_gpu_gains_nothing(void **state)
{
    const char *const cycle = "ab cd ef gh ij kl ab cd ef gh ij kl";
    Trial trial = tiered_trial(9, 9, KVSIM_WRITE_THROUGH);
    add_prompts(*state, &trial, cycle);
    assert_int_equal(trial_replay(*state, &trial).result->cached_tokens, 0);
    trial.config.tiers[0].capacity_bytes = INT64_C(12) * BLOCK_BYTES;
    assert_int_equal(trial_replay(*state, &trial).result->cached_tokens, 48);
}

/* The two fill the pool by 16 s. The first then needs a third block, and the second is the victim,
 * with 8 tokens computed. The first ends two steps later. */
static Trial swap_trial(Arena *arena, int64_t host_blocks)
{
    Trial trial = tiered_trial(4, host_blocks, KVSIM_WRITE_NONE);
    trial.config.engine.enable_prefix_caching = false;
    trial.config.engine.swap_on_preemption = true;
    trial_add(arena, &trial, 0, 8, 3);
    trial_add(arena, &trial, 0, 8, 2);
    return trial;
}

static void swap_costs_two_copies_and_no_recompute(void **state)
{
    const Trial trial = swap_trial(*state, 2);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 16, 18.25, 0, 0);
    assert_served(replay.outcomes[1], 16, 19.5, 1, 0);
    assert_int_equal(replay.result->swaps, 1);
    assert_int_equal(replay.result->recomputed_tokens, 0);
    assert_int_equal(replay.result->tiers[0].written_bytes, 2 * BLOCK_BYTES);
    assert_int_equal(replay.result->tiers[0].read_bytes, 2 * BLOCK_BYTES);
}

static void swap_falls_back_to_recompute_when_the_host_is_full(void **state)
{
    const Trial trial = swap_trial(*state, 1);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 16, 18, 0, 0);
    assert_served(replay.outcomes[1], 16, 27, 1, 0);
    assert_int_equal(replay.result->swaps, 0);
    assert_int_equal(replay.result->recomputed_tokens, 8);
}

static void under_v0_a_swapped_request_that_outgrew_the_pool_blocks_no_one(void **state)
{
    Trial trial = tiered_trial(2, 10, KVSIM_WRITE_NONE);
    trial.config.engine.prefill_first = trial.config.engine.swap_on_preemption = true;
    trial_add(*state, &trial, 0, 8, 5);
    trial_add(*state, &trial, 0, 1, 1);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[0].end, KVSIM_OUTGREW_POOL);
    assert_int_equal(replay.outcomes[1].end, KVSIM_COMPLETED);
}

static void under_v0_a_swapped_request_waits_for_a_load_that_holds_its_room(void **state)
{
    Trial trial = tiered_trial(4, 20, KVSIM_WRITE_THROUGH);
    trial.config.engine.prefill_first = trial.config.engine.swap_on_preemption = true;
    trial.config.tiers[0].latency_ns = 11 * NS_PER_S;
    add_prompts(*state, &trial, "abc xyz abc");
    trial_add(*state, &trial, 200, 4, 2); /* it lacks a block at 204 s, while abc is loading */
    const KvsimResult *result = trial_replay(*state, &trial).result;
    assert_int_equal(result->swaps, 1);
    assert_int_equal(result->requests.completed, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(write_through_keeps_what_the_gpu_loses),
        ARENA_TEST(selective_keeps_only_what_has_been_hit),
        ARENA_TEST(write_back_copies_on_eviction_and_the_step_waits),
        ARENA_TEST(write_back_passes_evicted_blocks_down_the_stack),
        ARENA_TEST(each_level_supplies_only_what_those_above_lack),
        ARENA_TEST(hit_is_recomputed_when_that_is_quicker),
        ARENA_TEST(iops_limit_a_link_whose_bandwidth_would_not),
        ARENA_TEST(write_is_dropped_only_if_the_link_is_still_behind_when_its_request_ends),
        ARENA_TEST(late_write_leaves_out_what_another_request_wrote_meanwhile),
        ARENA_TEST(load_holds_up_no_other_request),
        ARENA_TEST(requests_that_need_the_same_blocks_share_one_load),
        ARENA_TEST(only_a_fleet_wide_tier_serves_another_replica),
        ARENA_TEST(failure_empties_a_tier_unless_it_is_replicated),
        ARENA_TEST(write_through_tier_no_larger_than_the_gpu_gains_nothing),
        ARENA_TEST(swap_costs_two_copies_and_no_recompute),
        ARENA_TEST(swap_falls_back_to_recompute_when_the_host_is_full),
        ARENA_TEST(under_v0_a_swapped_request_that_outgrew_the_pool_blocks_no_one),
        ARENA_TEST(under_v0_a_swapped_request_waits_for_a_load_that_holds_its_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
