/* What holds of any stack of tiers, under every policy. */
#include <math.h>

#include "sim/base/numbers.h"
#include "tests/reference/difference.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_trial.h"

enum {
    TRIALS = 300
};

static void with_tiers(Arena *arena, Trial *trial, void *policy_names)
{
    const PolicyTexts *names = policy_names;
    trial->config.policy = names->items[trial->config.seed % names->count];
    trial->config.engine.swap_on_preemption = trial->config.seed / names->count % 2 == 0;
    random_trial_add_tiers(arena, trial);
}

static void check_with_tiers(Arena *arena, PropertyCheck *check)
{
    PolicyTexts names = every_policy(arena);
    property_holds(arena, (Property){with_tiers, check, &names}, TRIALS);
}

static int64_t moved_bytes(const KvsimSample *sample, int32_t level)
{
    return sample->tier_read_bytes[level] + sample->tier_written_bytes[level];
}

static const char *fault_in_level(const KvsimConfig *config, const TrialReplay *replay,
                                  int32_t level)
{
    const KvsimTier *tier = &config->tiers[level];
    const KvsimTierResult *result = &replay->result->tiers[level];
    const int64_t block_bytes = config->engine.block_bytes;
    const int64_t links = tier->fleet_wide ? 1 : config->fleet.replicas;
    const int64_t copies = MAX(tier->replication, 1);
    const double by_iops = tier->iops > 0 ? tier->iops * (double)block_bytes : INFINITY;
    const double bytes_per_s = MIN(tier->bandwidth_bytes_per_s, by_iops);
    REQUIRE(result->peak_blocks * block_bytes * copies <= tier->capacity_bytes);
    REQUIRE((double)(result->read_bytes + result->written_bytes) <=
            (double)links * bytes_per_s * replay->result->duration_s * (1 + 1e-9));
    REQUIRE(result->operations * block_bytes == result->read_bytes + result->written_bytes);
    for (size_t i = 1; i < replay->samples.count; i++) {
        const KvsimSample *sample = &replay->samples.items[i];
        const KvsimSample *before = sample - 1;
        const int64_t bytes = moved_bytes(sample, level) - moved_bytes(before, level);
        const double max_bytes = bytes_per_s * ns_to_s(sample->time_ns - before->time_ns);
        REQUIRE(sample->tier_used_bytes[level] * copies <= links * tier->capacity_bytes);
        /* A block counts when its last byte is over. */
        REQUIRE(bytes >= 0 && (double)bytes <= (double)links * (max_bytes + (double)block_bytes));
    }
    return NULL;
}

static const char *stays_within_limits(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    const TrialWatch watch = {.sample_every_ns = 2 * random_trial_step_ns(trial)};
    const TrialReplay replay = trial_try(arena, trial, watch);
    const char *fault = replay.failure;
    for (int32_t level = 0; fault == NULL && level < trial->config.tier_count; level++) {
        fault = fault_in_level(&trial->config, &replay, level);
    }
    return fault;
}

static void no_tier_exceeds_its_capacity_bandwidth_or_iops(void **state)
{
    check_with_tiers(*state, stays_within_limits);
}

static TrialReplay without_tiers(Arena *arena, const Trial *trial)
{
    Trial bare = *trial;
    bare.config.tier_count = 0;
    bare.config.engine.swap_on_preemption = false;
    return trial_try(arena, &bare, (TrialWatch){0});
}

static const char *empty_tiers_change_nothing(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    Trial emptied = *trial;
    for (int32_t level = 0; level < trial->config.tier_count; level++) {
        emptied.config.tiers[level].capacity_bytes = 0;
    }
    const TrialReplay with = trial_try(arena, &emptied, (TrialWatch){0});
    const TrialReplay without = without_tiers(arena, trial);
    return difference_in_results(arena, &with, &without);
}

static void tier_of_size_zero_changes_nothing(void **state)
{
    check_with_tiers(*state, empty_tiers_change_nothing);
}

/* Reads that are too slow to be worth making leave only the writes, in the background. */
static const char *unread_tiers_leave_the_gpu_alone(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    Trial unread = *trial;
    unread.config.engine.swap_on_preemption = false;
    for (int32_t level = 0; level < trial->config.tier_count; level++) {
        KvsimTier *tier = &unread.config.tiers[level];
        tier->latency_ns = 1000000 * NS_PER_S;
        if (tier->write_policy == KVSIM_WRITE_BACK) { /* a step waits for that, by design */
            tier->write_policy = KVSIM_WRITE_THROUGH;
        }
    }
    const TrialReplay with = trial_try(arena, &unread, (TrialWatch){0});
    const TrialReplay without = without_tiers(arena, trial);
    const char *difference = difference_in_outcomes(arena, &with, &without);
    REQUIRE(difference != NULL || with.result->evictions == without.result->evictions);
    return difference;
}

static void adding_a_tier_does_not_by_itself_push_blocks_off_the_gpu(void **state)
{
    check_with_tiers(*state, unread_tiers_leave_the_gpu_alone);
    /* A policy that learns returns beside LRU, whose fast path a tier turns off. */
    PolicyTexts names = every_policy(*state);
    property_holds_for_seed(
        *state, (Property){with_tiers, unread_tiers_leave_the_gpu_alone, &names}, 5033602);
}

/* A fleet-wide tier is read all the same, for what another replica computed. */
static const char *roomy_gpu_reads_nothing(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    Trial roomy = *trial;
    roomy.config.engine.kv_blocks = 1000000;
    roomy.config.engine.max_model_len = 10000; /* some policies reserve all that it allows */
    for (int32_t level = 0; level < trial->config.tier_count; level++) {
        roomy.config.tiers[level].fleet_wide &= trial->config.fleet.replicas == 1;
    }
    const TrialReplay with = trial_try(arena, &roomy, (TrialWatch){0});
    const TrialReplay without = without_tiers(arena, &roomy);
    for (int32_t level = 0; with.failure == NULL && level < trial->config.tier_count; level++) {
        REQUIRE(with.result->evictions == 0 && with.result->tiers[level].read_bytes == 0);
    }
    return difference_in_outcomes(arena, &with, &without);
}

static void lower_tiers_are_never_read_when_the_working_set_fits(void **state)
{
    check_with_tiers(*state, roomy_gpu_reads_nothing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(no_tier_exceeds_its_capacity_bandwidth_or_iops),
        ARENA_TEST(tier_of_size_zero_changes_nothing),
        ARENA_TEST(adding_a_tier_does_not_by_itself_push_blocks_off_the_gpu),
        ARENA_TEST(lower_tiers_are_never_read_when_the_working_set_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
