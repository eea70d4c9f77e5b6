/* Seeded random fleets, with any router, door, clients, autoscaler and script, under every policy.
 * Each replay also checks that every request ends exactly once. */
#include <gsl/gsl_randist.h>

#include "sim/base/random.h"
#include "sim/base/text.h"
#include "sim/fleet/router.h"
#include "tests/reference/difference.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_trial.h"
#include "tests/reference/worked.h"

enum {
    TRIALS = 400,
    MOST_EVENTS = 6
};

/* From 1 to `most`, or 0 with a chance of 1 - `share`. */
static int32_t maybe(gsl_rng *random, double share, int64_t most)
{
    return gsl_rng_uniform(random) < share ? 1 + (int32_t)gsl_rng_uniform_int(random, most) : 0;
}

static const char *draw_router(gsl_rng *random)
{
    size_t count = 0;
    while (router_at(count) != NULL) {
        count++;
    }
    return router_at(gsl_rng_uniform_int(random, count))->name;
}

static KvsimFrontDoor draw_door(gsl_rng *random, int64_t kv_blocks, int64_t step_ns)
{
    const int64_t low_blocks = maybe(random, 0.35, kv_blocks / 2 + 1);
    return (KvsimFrontDoor){
        .max_concurrency = maybe(random, 0.25, 10),
        .max_queued_requests = maybe(random, 0.25, 4),
        .bucket_per_s = maybe(random, 0.2, 8) / ns_to_s(8 * step_ns),
        .bucket_size = maybe(random, 1, 5),
        .priority_reserve = maybe(random, 0.5, 4) / 4.0,
        .watermarks = {low_blocks, low_blocks / 2, MIN(2 * low_blocks, kv_blocks),
                       step_ns * maybe(random, 0.5, 8) / 2},
    };
}

static KvsimAutoscaler draw_autoscaler(gsl_rng *random, int64_t step_ns)
{
    KvsimAutoscaler autoscaler = {
        .min_replicas = 1,
        .max_replicas = 6,
        .tolerance = 0.1,
        .interval_ns = step_ns * maybe(random, 1, 6),
        .scale_down_window_ns = step_ns * maybe(random, 0.7, 12),
        .startup_ns = step_ns * maybe(random, 0.7, 20) / 2,
    };
    autoscaler.targets[gsl_rng_uniform_int(random, KVSIM_SCALE_METRIC_COUNT)] =
        maybe(random, 0.35, 8) / 4.0;
    return autoscaler;
}

static void draw_script(Arena *arena, gsl_rng *random, Trial *trial)
{
    KvsimReplicaEvent *events = ARENA_ARRAY(arena, KvsimReplicaEvent, MOST_EVENTS);
    for (int32_t i = 0; i < MOST_EVENTS; i++) {
        const int64_t after_ns = random_trial_step_ns(trial) * maybe(random, 1, 80) / 2;
        const int32_t action = maybe(random, 0.6, KVSIM_REPLICA_FAILS);
        events[i] = (KvsimReplicaEvent){trial->requests[0].arrival_ns + after_ns,
                                        (KvsimReplicaAction)action, maybe(random, 0.7, 4) - 1};
    }
    trial->config.fleet.events = events;
    trial->config.fleet.event_count = maybe(random, 0.5, MOST_EVENTS);
}

static void add_fleet(Arena *arena, Trial *trial, void *policy_names)
{
    every_policy_in_turn(arena, trial, policy_names);
    gsl_rng *random = random_stream(arena, trial->config.seed, "trial fleet", 0);
    const int64_t step_ns = random_trial_step_ns(trial);
    KvsimFleet *fleet = &trial->config.fleet;
    fleet->replicas = maybe(random, 1, 4);
    fleet->router = draw_router(random);
    fleet->router_lag_ns = step_ns * maybe(random, 0.4, 12) / 2;
    fleet->door = draw_door(random, trial->config.engine.kv_blocks, step_ns);
    fleet->clients.retries = maybe(random, 0.5, 3);
    fleet->clients.back_off_ns = step_ns * maybe(random, 0.9, 8) / 2;
    fleet->clients.jitter = maybe(random, 0.3, 2) / 2.0;
    fleet->clients.timeout_ns = step_ns * maybe(random, 0.35, 60) / 2;
    fleet->autoscaler = draw_autoscaler(random, step_ns);
    draw_script(arena, random, trial);
    for (int32_t i = 0; i < trial->count; i++) {
        trial->requests[i].replica = maybe(random, 1, fleet->replicas) - 1;
        trial->requests[i].session = (uint64_t)maybe(random, 0.7, 5);
    }
}

static const char *fault_in_outcomes(const KvsimFleet *fleet, const Replay *replay)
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

static const char *fault_in_samples(const KvsimFleet *fleet, const Replay *replay)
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

static const char *is_sound_every_way(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    const TrialWatch watch = {true, 1 + random_trial_step_ns(trial) * 3 / 2};
    Trial walked = *trial;
    walked.config.plain_walk = true;
    Trial unchecked = *trial;
    unchecked.config.check_invariants = false;
    const Replay plain = trial_try(arena, &walked, watch);
    const Replay watched = trial_try(arena, trial, watch);
    const Replay unwatched = trial_try(arena, &unchecked, (TrialWatch){0});
    const char *found = difference_in_results(arena, &plain, &watched);
    found = found != NULL ? found : difference_in_samples(arena, &plain, &watched);
    found = found != NULL ? found : difference_in_results(arena, &plain, &unwatched);
    found = found != NULL ? found : fault_in_outcomes(&trial->config.fleet, &plain);
    found = found != NULL ? found : fault_in_samples(&trial->config.fleet, &plain);
    found = found != NULL ? found : fault_in_totals(plain.result);
    return found != NULL ? text_format(arena, "behind %s, %s", trial->config.fleet.router, found)
                         : NULL;
}

static void any_fleet_is_sound_and_the_same_walked_or_fast_watched_or_not(void **state)
{
    PolicyNames names = every_policy(*state);
    property_holds(*state, (Property){add_fleet, is_sound_every_way, &names}, TRIALS);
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
        ARENA_TEST(any_fleet_is_sound_and_the_same_walked_or_fast_watched_or_not),
        ARENA_TEST(mean_queue_delay_is_that_of_an_m_d_1_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
