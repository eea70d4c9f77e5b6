/* Seeded random fleets with every feature mixed: any scheduler, hybrid KV groups, ranks in
 * lockstep, pipelines and disaggregation, over tiers, routers, clients and failures, under every
 * policy.
 *
 * Each replay also checks that every request ends exactly once, which a deadlock would prevent,
 * and audits the blocks of every replica after every event. */
#include <math.h>

#include "sim/base/numbers.h"
#include "tests/reference/difference.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_deployment.h"
#include "tests/reference/random_trial.h"

enum {
    TRIALS = 1000,
    MIN_TRIALS_REACHING = 10
};

typedef struct {
    PolicyTexts policies;
    int64_t both_pools_full, dummy_steps, local_prefills, saturated_links, unusable_tokens;
} Fleets;

static void with_everything(Arena *arena, Trial *trial, void *context)
{
    every_policy_in_turn(arena, trial, &((Fleets *)context)->policies);
    random_trial_add_anything(arena, trial);
    random_trial_add_deployment(arena, trial);
}

static const char *fault_in_stages(const Trial *trial, const TrialReplay *replay)
{
    for (int32_t i = 0; i < replay->count; i++) {
        const KvsimOutcome *outcome = &replay->outcomes[i];
        REQUIRE(outcome->prefill_replica < 0 || trial->config.prefill != NULL);
        if (outcome->end == KVSIM_COMPLETED && outcome->copy_end_ns >= 0) {
            REQUIRE(outcome->arrival_ns <= outcome->scheduled_ns);
            REQUIRE(outcome->scheduled_ns <= outcome->prefilled_ns);
            REQUIRE(outcome->copy_start_ns + trial->config.kv_transfer.time_ns <=
                    outcome->copy_end_ns);
            REQUIRE(outcome->prefilled_ns <= outcome->copy_end_ns);
            REQUIRE(outcome->copy_end_ns <= outcome->finish_ns);
        }
    }
    const KvsimDisaggregationResult *stages = &replay->result->disaggregation;
    const double sum_s = stages->prefill_queue_s.mean + stages->prefill_s.mean +
                         stages->copy_s.mean + stages->decode_queue_s.mean;
    REQUIRE(stages->local_prefills > 0 || trial->config.prefill == NULL ||
            fabs(sum_s - replay->result->ttft_s.mean) <= 1e-9 * sum_s + 4e-9);
    return NULL;
}

/* All of a prompt crosses if the decoder can have none of it, and otherwise at least one block.
 * A state is copied without the last token, so the decoder may have all that it needs. */
static double min_copied_bytes(const KvsimConfig *config, const KvsimOutcome *outcome)
{
    const bool may_hit = config->engine.enable_prefix_caching || config->tier_count > 0;
    int64_t blocks = ceil_div(outcome->prompt_tokens, config->engine.block_size);
    if (config->kv_group_count > 0) {
        blocks = !may_hit;
    } else if (may_hit || config->scheduler == KVSIM_SCHEDULER_SGLANG) {
        blocks = 1;
    }
    return (double)(config->kv_transfer.block_bytes * blocks);
}

/* From any copy's start to any copy's end, those wholly within that time fit the link's rate. */
static bool link_keeps_its_rate(const KvsimConfig *config, const TrialReplay *replay, bool sends)
{
    const double rate =
        sends ? config->kv_transfer.send_bytes_per_s : config->kv_transfer.receive_bytes_per_s;
    const KvsimOutcome *end = replay->outcomes + replay->count;
    for (const KvsimOutcome *first = replay->outcomes; rate > 0 && first < end; first++) {
        for (const KvsimOutcome *last = replay->outcomes; first->copy_end_ns >= 0 && last < end;
             last++) {
            double bytes = 0;
            for (const KvsimOutcome *copy = replay->outcomes; copy < end; copy++) {
                const bool shares = sends ? copy->prefill_replica == first->prefill_replica
                                          : copy->replica == first->replica;
                if (shares && copy->end == KVSIM_COMPLETED &&
                    copy->copy_start_ns >= first->copy_start_ns && copy->copy_end_ns >= 0 &&
                    copy->copy_end_ns <= last->copy_end_ns) {
                    bytes += min_copied_bytes(config, copy);
                }
            }
            const int64_t rounding_ns = replay->count;
            if (bytes > 0 &&
                bytes > rate * ns_to_s(last->copy_end_ns - first->copy_start_ns + rounding_ns)) {
                return false;
            }
        }
    }
    return true;
}

static const char *fault_in_blocks(const KvsimConfig *config, const TrialReplay *replay,
                                   Fleets *fleets)
{
    bool is_full[KVSIM_ROLE_DECODE + 1] = {0};
    for (size_t i = 0; i < replay->samples.count; i++) {
        const KvsimSample *sample = &replay->samples.items[i];
        for (int32_t k = 0; k < sample->replica_count; k++) {
            const KvsimGauges *gauges = &sample->replicas[k];
            const bool prefills = gauges->role == KVSIM_ROLE_PREFILL;
            const int64_t pool = (prefills ? config->prefill : config)->engine.kv_blocks;
            const int64_t held = gauges->active_blocks + gauges->reserved_blocks;
            REQUIRE(!gauges->serving ||
                    held + gauges->cached_blocks + gauges->empty_blocks == pool);
            REQUIRE(i + 1 < replay->samples.count || prefills ||
                    gauges->running + gauges->waiting == 0);
            is_full[gauges->role] |= gauges->waiting > 0 && 4 * held >= 3 * pool;
        }
    }
    fleets->both_pools_full += is_full[KVSIM_ROLE_PREFILL] && is_full[KVSIM_ROLE_DECODE];
    return NULL;
}

static const char *fault_in_totals(const KvsimResult *result, Fleets *fleets)
{
    int64_t preemptions = 0;
    int64_t steps = 0;
    for (int32_t i = 0; i < result->group_count; i++) {
        preemptions += result->groups[i].preemptions;
        steps += result->groups[i].steps;
        REQUIRE(result->groups[i].link_busy <= 1 && result->groups[i].gpu_busy <= 1);
        fleets->saturated_links += result->groups[i].link_busy > 0.5;
    }
    REQUIRE(preemptions == result->preemptions && steps == result->steps);
    const KvsimCounts *counts = &result->requests;
    REQUIRE(counts->offered == counts->completed + counts->rejected + counts->timed_out);
    fleets->dummy_steps += result->dummy_steps > 0;
    fleets->local_prefills += result->disaggregation.local_prefills > 0;
    fleets->unusable_tokens += result->unusable_tokens > 0;
    return NULL;
}

static const char *fault_in_deployment(Arena *arena, const Trial *trial, void *fleets)
{
    const TrialWatch watch = {.sample_every_ns = 1 + random_trial_step_ns(trial) * 5 / 2};
    const TrialReplay replay = trial_try(arena, trial, watch);
    if (replay.failure != NULL) {
        return replay.failure;
    }
    REQUIRE(link_keeps_its_rate(&trial->config, &replay, true));
    REQUIRE(link_keeps_its_rate(&trial->config, &replay, false));
    const char *fault = fault_in_stages(trial, &replay);
    fault = fault != NULL ? fault : fault_in_blocks(&trial->config, &replay, fleets);
    return fault != NULL ? fault : fault_in_totals(replay.result, fleets);
}

static void every_request_ends_and_blocks_and_links_keep_their_limits(void **state)
{
    Fleets fleets = {.policies = every_policy(*state)};
    property_holds(*state, (Property){with_everything, fault_in_deployment, &fleets}, TRIALS);
    const int64_t reached[] = {fleets.both_pools_full, fleets.dummy_steps, fleets.local_prefills,
                               fleets.saturated_links, fleets.unusable_tokens};
    for (size_t i = 0; i < COUNT_OF(reached); i++) {
        assert_in_range(reached[i], MIN_TRIALS_REACHING, INT64_MAX - 1);
    }
}

/* An SGLang prefiller's cut prompt lacks blocks that unread prompts hold. */
static void a_prefiller_with_nothing_to_run_lets_time_pass(void **state)
{
    Fleets fleets = {.policies = every_policy(*state)};
    property_holds_for_seed(*state, (Property){with_everything, fault_in_deployment, &fleets},
                            5030980);
}

static const char *difference_without_fast_paths(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    Trial fast = *trial;
    Trial stepped = *trial;
    fast.config.check_invariants = false;
    stepped.config.plain_walk = true;
    const TrialReplay one = trial_try(arena, &fast, (TrialWatch){0});
    const TrialReplay other = trial_try(arena, &stepped, (TrialWatch){0});
    return difference_in_results(arena, &one, &other);
}

static void fast_paths_change_no_result(void **state)
{
    Fleets fleets = {.policies = every_policy(*state)};
    const Property property = {with_everything, difference_without_fast_paths, &fleets};
    property_holds(*state, property, TRIALS);
    property_holds_for_seed(*state, property, 5046019); /* a copy ends between two dummy steps */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_request_ends_and_blocks_and_links_keep_their_limits),
        ARENA_TEST(a_prefiller_with_nothing_to_run_lets_time_pass),
        ARENA_TEST(fast_paths_change_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
