/* Seeded random fleets, with any router, door, clients, autoscaler and script, under every policy.
 * Each replay also checks that every request ends exactly once. */
#include <gsl/gsl_randist.h>

#include "sim/base/random.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_trial.h"
#include "tests/reference/worked.h"

enum {
    TRIALS = 800
};

static void with_a_fleet(Arena *arena, Trial *trial, void *policy_names)
{
    every_policy_in_turn(arena, trial, policy_names);
    random_trial_add_fleet(arena, trial);
}

static const char *fault_in_outcomes(const KvsimFleet *fleet, const TrialReplay *replay)
{
    int64_t offered = 0;
    int64_t retried = 0;
    for (int32_t i = 0; i < replay->count; i++) {
        const KvsimOutcome *outcome = &replay->outcomes[i];
        const bool gave_up = outcome->end == KVSIM_REFUSED || outcome->end == KVSIM_TIMED_OUT ||
                             outcome->end == KVSIM_NO_REPLICA;
        REQUIRE(!gave_up || outcome->attempt == fleet->clients.retries);
        REQUIRE(outcome->attempt > 0 || fleet->clients.timeout_ns == 0 ||
                outcome->finish_ns - outcome->arrival_ns <= fleet->clients.timeout_ns);
        REQUIRE(outcome->end != KVSIM_NO_REPLICA || fleet->event_count > 0);
        offered += !outcome->warmup;
        retried += outcome->warmup ? 0 : outcome->attempt;
    }
    const KvsimCounts *counts = &replay->result->requests;
    REQUIRE(counts->offered == offered && counts->retried == retried);
    REQUIRE(counts->offered == counts->completed + counts->rejected + counts->timed_out);
    return NULL;
}

static const char *fault_in_samples(const KvsimFleet *fleet, const TrialReplay *replay)
{
    for (size_t i = 0; i < replay->samples.count; i++) {
        const KvsimSample *sample = &replay->samples.items[i];
        int64_t in_flight = 0;
        for (int32_t k = 0; k < sample->replica_count; k++) {
            const KvsimGauges *gauges = &sample->replicas[k];
            in_flight += gauges->running + gauges->waiting;
            REQUIRE(gauges->serving || gauges->running + gauges->cached_blocks == 0);
            REQUIRE(i == 0 || k >= sample[-1].replica_count ||
                    gauges->evictions >= sample[-1].replicas[k].evictions);
        }
        REQUIRE(fleet->door.max_concurrency == 0 || in_flight <= fleet->door.max_concurrency);
    }
    return NULL;
}

static const char *fault_in_totals(const KvsimResult *result)
{
    int64_t completed = 0;
    for (int32_t i = 0; i < result->replica_count; i++) {
        completed += result->replicas[i].completed;
        REQUIRE(result->replicas[i].serving_s <= result->duration_s + 1e-9);
        REQUIRE(result->replicas[i].evictions >= 0);
    }
    REQUIRE(completed == result->requests.completed);
    REQUIRE(result->fleet.low_water_s >= 0 && result->fleet.emergency_s >= 0);
    REQUIRE(result->fleet.low_water_s + result->fleet.emergency_s <=
            result->replica_seconds + 1e-6);
    REQUIRE(result->replica_seconds <= result->fleet.peak_replicas * result->duration_s + 1e-6);
    return NULL;
}

static const char *fault_in_fleet(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    const TrialWatch watch = {.sample_every_ns = 1 + random_trial_step_ns(trial) * 3 / 2};
    const TrialReplay replay = trial_try(arena, trial, watch);
    const char *fault = replay.failure;
    fault = fault != NULL ? fault : fault_in_outcomes(&trial->config.fleet, &replay);
    fault = fault != NULL ? fault : fault_in_samples(&trial->config.fleet, &replay);
    return fault != NULL ? fault : fault_in_totals(replay.result);
}

static void any_fleet_keeps_its_limits_and_its_figures_add_up(void **state)
{
    PolicyTexts names = every_policy(*state);
    property_holds(*state, (Property){with_a_fleet, fault_in_fleet, &names}, TRIALS);
}

/* ---- Queueing theory ---- */

typedef struct {
    gsl_rng *random;
    double mean_gap_ns;
    int64_t made, count, clock_ns;
} Poisson;

static KvsimNext next_poisson(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    Poisson *poisson = context;
    poisson->clock_ns += (int64_t)gsl_ran_exponential(poisson->random, poisson->mean_gap_ns);
    *request = (KvsimRequest){.id = poisson->made,
                              .arrival_ns = poisson->clock_ns,
                              .prompt_tokens = 1,
                              .output_tokens = 1};
    return poisson->made++ < poisson->count ? KVSIM_NEXT_REQUEST : KVSIM_NEXT_END;
}

/* Pollaczek and Khinchine: the mean wait is load / (2 x (1 - load)) service times. */
static void mean_queue_delay_is_that_of_an_m_d_1_queue(void **state)
{
    const double loads[] = {0.3, 0.6};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        KvsimConfig config = trial_of(100).config;
        config.engine.max_num_seqs = 1;
        config.check_invariants = false;
        Poisson poisson = {.random = random_stream(*state, 1, "poisson", i),
                           .mean_gap_ns = 1e9 / loads[i],
                           .count = 500000};
        KvsimError error;
        KvsimResult *result =
            kvsim_run(&config, &(KvsimSource){&poisson, next_poisson, NULL}, NULL, &error);
        assert_ok(result != NULL, &error);
        const double mean_s = result->queue_delay_s.mean;
        kvsim_result_free(result);
        assert_near(mean_s / (loads[i] / (2 * (1 - loads[i]))), 1, 0.02);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(any_fleet_keeps_its_limits_and_its_figures_add_up),
        ARENA_TEST(mean_queue_delay_is_that_of_an_m_d_1_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
