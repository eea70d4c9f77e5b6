/* Replicas that run apart, on any number of threads, give what the plain walk gives. */
#include "sim/base/random.h"
#include "sim/router.h"
#include "tests/reference/difference.h"
#include "tests/reference/every_policy.h"
#include "tests/reference/property.h"
#include "tests/reference/random_draws.h"
#include "tests/reference/random_trial.h"

enum {
    TRIALS = 400,
    LONG_RUN_REQUESTS = 4000
};

static const char *difference_from_plain_walk(Arena *arena, const Trial *trial, TrialWatch watch)
{
    Trial stepped = *trial;
    stepped.config.plain_walk = true;
    const TrialReplay plain = trial_try(arena, &stepped, watch);
    const TrialReplay apart = trial_try(arena, trial, watch);
    for (int32_t i = 0; i < apart.count; i++) {
        const KvsimRequest *request = &trial->requests[i];
        REQUIRE(apart.outcomes[i].has_observed == request->has_observed);
        REQUIRE(!request->has_observed ||
                apart.outcomes[i].observed.ttft_ns == request->observed.ttft_ns);
    }
    const char *found = difference_in_results(arena, &plain, &apart);
    return found != NULL ? found : difference_in_samples(arena, &plain, &apart);
}

static void with_independent_replicas(Arena *arena, Trial *trial, void *policy_names)
{
    static const char *const routers[] = {"round-robin", "random", "session"};
    every_policy_in_turn(arena, trial, policy_names);
    KvsimConfig *config = &trial->config;
    config->fleet = (KvsimFleet){.replicas = 2 + (int32_t)(config->seed % 2),
                                 .router = routers[config->seed / 2 % COUNT_OF(routers)]};
    for (int32_t i = 0; i < config->tier_count; i++) {
        config->tiers[i].fleet_wide = false;
    }
}

static const char *sampled_replays_agree(Arena *arena, const Trial *trial, void *context)
{
    (void)context;
    const int64_t half_steps = 1 + (int64_t)(trial->config.seed % 23);
    const TrialWatch watch = {.sample_every_ns = 1 + random_trial_step_ns(trial) * half_steps / 2};
    return difference_from_plain_walk(arena, trial, watch);
}

static void samples_see_the_replicas_as_the_plain_walk_does(void **state)
{
    PolicyTexts names = every_live_policy(*state);
    property_holds(*state, (Property){with_independent_replicas, sampled_replays_agree, &names},
                   TRIALS);
}

/* Long enough for windows that other threads help with. It has a warm-up, an idle gap, and a
 * follower, each of which needs every replica at one time. */
static Trial long_run(Arena *arena, const char *policy)
{
    static const char *const prompts[] = {"abcd", "abef", "ghij", "klmn", "klop"};
    Trial trial = trial_of_full_size(60);
    trial.config.policy = policy;
    trial.config.fleet.replicas = 7;
    trial.config.engine.block_bytes = 1024;
    trial.config.tiers[trial.config.tier_count++] =
        (KvsimTier){.capacity_bytes = 100 * INT64_C(1024), .bandwidth_bytes_per_s = 1e7};
    gsl_rng *random = random_stream(arena, 1, "long run", 0);
    for (int32_t i = 0; i < LONG_RUN_REQUESTS; i++) {
        const double arrival_s = 0.01 * (i - i % 2) + (i > LONG_RUN_REQUESTS / 2 ? 1e5 : 0);
        KvsimRequest *request =
            trial_add(arena, &trial, arrival_s, between(random, 256, 400), between(random, 1, 20));
        trial_name(arena, request, prompts[between(random, 0, COUNT_OF(prompts) - 1)], 64);
        request->warmup = i < LONG_RUN_REQUESTS / 10;
        request->has_observed = i % 3 == 0;
        request->observed.ttft_ns = i;
        request->follows = i == LONG_RUN_REQUESTS - 100;
    }
    return trial;
}

static void any_number_of_threads_gives_the_plain_walks_result(void **state)
{
    static const struct {
        const char *policy;
        int32_t threads;
        int64_t sample_every_ns;
    } cases[] = {{"lru", 2, 0}, {"predictive", 3, 7 * NS_PER_S}, {"fifo", 64, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Trial trial = long_run(*state, cases[i].policy);
        trial.config.threads = cases[i].threads;
        trial.config.check_invariants = false;
        const TrialWatch watch = {.sample_every_ns = cases[i].sample_every_ns};
        const char *found = difference_from_plain_walk(*state, &trial, watch);
        if (found != NULL) {
            fail_msg("%s: %s", cases[i].policy, found);
        }
    }
}

static int32_t by_the_clock(void *state, const KvsimRouterRequest *request)
{
    KvsimRouterHost *host = state;
    return host->now_ns(host) == request->arrival_ns ? host->next_in_turn(host) : -1;
}

static const KvsimRouter CLOCK = {
    .name = "clock", .ignores_replicas = true, .choose = by_the_clock};

KVSIM_ROUTER_PLUGIN(&CLOCK);

static void a_router_that_ignores_the_replicas_still_knows_the_time(void **state)
{
    static const KvsimRouterPlugin *const plugins[] = {&kvsim_router_plugin};
    Trial trial = trial_of(100);
    trial.config.router_plugins = plugins;
    trial.config.router_plugin_count = 1;
    trial.config.fleet = (KvsimFleet){.replicas = 2, .router = "clock"};
    for (int i = 0; i < 10; i++) {
        trial_add(*state, &trial, i, 4, 1);
    }
    assert_int_equal(trial_replay(*state, &trial).result->requests.completed, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(samples_see_the_replicas_as_the_plain_walk_does),
        ARENA_TEST(any_number_of_threads_gives_the_plain_walks_result),
        ARENA_TEST(a_router_that_ignores_the_replicas_still_knows_the_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
