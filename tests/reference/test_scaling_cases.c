/* Replicas that come and go, on cases worked out from the rules. A step takes a second. */
#include "tests/reference/worked.h"

#define SCRIPT(trial, ...)                                                                         \
    ((trial).config.fleet.events = (const KvsimReplicaEvent[]){__VA_ARGS__},                       \
     (trial).config.fleet.event_count = COUNT_OF(((const KvsimReplicaEvent[]){__VA_ARGS__})))

static void joining_replica_is_cold_and_paid_for_from_then(void **state)
{
    Trial trial = trial_of(100);
    SCRIPT(trial, {5 * NS_PER_S, KVSIM_REPLICA_JOINS, -1});
    for (int32_t i = 0; i < 3; i++) {
        trial_add_named(*state, &trial, 10.0 * i, 9, 1, "ab");
    }
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[1].replica, 1);
    assert_int_equal(replay.outcomes[1].cached_tokens, 0);
    assert_int_equal(replay.outcomes[2].cached_tokens, 8);
    assert_near(replay.result->replica_seconds, 21 + 16, 1e-9);
    assert_int_equal(replay.result->fleet.started, 1);
}

static void draining_replica_finishes_its_requests_and_takes_no_more(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet.replicas = 2;
    SCRIPT(trial, {2 * NS_PER_S, KVSIM_REPLICA_DRAINS, 0});
    trial_add(*state, &trial, 0, 4, 10);
    trial_add(*state, &trial, 3, 4, 1);
    trial_add(*state, &trial, 5, 4, 25);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 1, 10, 0, 0);
    assert_int_equal(replay.result->replicas[1].requests, 2);
    assert_near(replay.result->replicas[0].serving_s, 10, 1e-9);
    assert_near(replay.result->replicas[0].gpu_busy, 1, 1e-9);
    assert_near(replay.result->replicas[1].serving_s, 30, 1e-9);
}

/* Replica 0 has one request running and one waiting when it fails, at 4.5 s. */
static void hit_stays_with_the_replica_that_had_it_when_that_fails(void **state)
{
    Trial trial = trial_of(100);
    trial.config.fleet = (KvsimFleet){.replicas = 2, .router = "recorded"};
    SCRIPT(trial, {s_to_ns(6.5), KVSIM_REPLICA_FAILS, 0});
    trial_add_named(*state, &trial, 0, 8, 1, "ab")->replica = 0;
    trial_add_named(*state, &trial, 5, 12, 10, "abc")->replica = 0;
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[1].replica, 1);
    assert_near(replay.result->replicas[0].prefix_hit_rate, 8.0 / 20, 1e-12);
    assert_near(replay.result->replicas[1].prefix_hit_rate, 0, 0);
}

static void failed_replicas_requests_start_afresh_elsewhere_in_order(void **state)
{
    Trial trial = trial_of(100);
    trial.config.engine.max_num_seqs = 1;
    trial.config.fleet = (KvsimFleet){.replicas = 2, .door.max_concurrency = 3};
    SCRIPT(trial, {s_to_ns(4.5), KVSIM_REPLICA_FAILS, 0});
    trial_add(*state, &trial, 0, 4, 10);
    trial_add(*state, &trial, 0, 4, 1);
    trial_add(*state, &trial, 0, 4, 2);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_served(replay.outcomes[0], 5.5, 14.5, 0, 0);
    assert_served(replay.outcomes[2], 15.5, 16.5, 0, 0);
    assert_int_equal(replay.outcomes[0].arrival_ns, 0);
    assert_int_equal(replay.result->fleet.rerouted, 2);
    assert_int_equal(replay.result->requests.retried, 0);
    assert_int_equal(replay.result->output_tokens, 13);
    assert_near(replay.result->replicas[0].serving_s, 4.5, 1e-9);
    trial.config.fleet.clients.timeout_ns = 12 * NS_PER_S; /* the client's clock runs on */
    assert_int_equal(trial_replay(*state, &trial).outcomes[0].finish_ns, 12 * NS_PER_S);
}

static void replica_that_returns_has_lost_its_cache_and_its_own_tier(void **state)
{
    Trial trial = trial_of(100);
    trial.config.engine.block_bytes = 100;
    trial.config.tiers[0] = (KvsimTier){.capacity_bytes = 10000, .bandwidth_bytes_per_s = 1e6};
    trial.config.tier_count = 1;
    SCRIPT(trial, {8 * NS_PER_S, KVSIM_REPLICA_JOINS, -1}, {4 * NS_PER_S, KVSIM_REPLICA_FAILS, 0},
           {5 * NS_PER_S, KVSIM_REPLICA_FAILS, 0}, {99 * NS_PER_S, KVSIM_REPLICA_JOINS, -1});
    for (int32_t i = 0; i < 3; i++) {
        trial_add_named(*state, &trial, 5.0 * i, 9, 1, "ab");
    }
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[1].end, KVSIM_NO_REPLICA);
    assert_served(replay.outcomes[2], 11, 11, 0, 0);
    assert_int_equal(replay.result->replica_count, 1);
    assert_near(replay.result->replica_seconds, 4 + 3, 1e-9);
    assert_int_equal(replay.result->fleet.missed_events, 2);
    trial.config.tiers[0].fleet_wide = true;
    assert_int_equal(trial_replay(*state, &trial).outcomes[2].cached_tokens, 8);
}

/* ---- The autoscaler ---- */

/* Kubernetes' defaults, with a target for requests in flight. */
static Trial autoscaled(int32_t replicas, double target, double startup_s)
{
    Trial trial = trial_of(100000);
    trial.config.engine.max_num_seqs = 200;
    trial.config.fleet.replicas = replicas;
    trial.config.fleet.autoscaler = (KvsimAutoscaler){
        .targets[KVSIM_SCALE_ON_IN_FLIGHT] = target,
        .min_replicas = 1,
        .max_replicas = 100,
        .tolerance = 0.1,
        .interval_ns = 15 * NS_PER_S,
        .scale_down_window_ns = 300 * NS_PER_S,
        .startup_ns = s_to_ns(startup_s),
    };
    return trial;
}

static void add_burst(Arena *arena, Trial *trial, int32_t requests, int32_t lasting_s)
{
    for (int32_t i = 0; i < requests; i++) {
        trial_add(arena, trial, 0, 4, lasting_s);
    }
}

static int32_t peak_replicas(Arena *arena, const Trial *trial)
{
    return trial_replay(arena, trial).result->fleet.peak_replicas;
}

static void autoscaler_wants_the_total_over_the_target_beyond_its_tolerance(void **state)
{
    Trial trial = autoscaled(2, 10, 0);
    add_burst(*state, &trial, 22, 100);
    assert_int_equal(peak_replicas(*state, &trial), 2);
    add_burst(*state, &trial, 1, 100);
    assert_int_equal(peak_replicas(*state, &trial), 3);
    trial.config.fleet.autoscaler.targets[KVSIM_SCALE_ON_RUNNING] = 5; /* the larger wins */
    assert_int_equal(peak_replicas(*state, &trial), 5);
    trial.config.fleet.autoscaler.max_replicas = 4;
    assert_int_equal(peak_replicas(*state, &trial), 4);
}

/* At 15 s, ten requests hold 5 blocks each of 100, and two wait. */
static void autoscaler_reads_kv_usage_and_the_queue(void **state)
{
    Trial trial = autoscaled(1, 0, 0);
    trial.config.engine.kv_blocks = 100;
    trial.config.engine.max_num_seqs = 10;
    add_burst(*state, &trial, 10, 20);
    add_burst(*state, &trial, 2, 1);
    trial.config.fleet.autoscaler.targets[KVSIM_SCALE_ON_KV_USAGE] = 0.2;
    assert_int_equal(peak_replicas(*state, &trial), 3);
    trial.config.fleet.autoscaler.targets[KVSIM_SCALE_ON_WAITING] = 0.5;
    assert_int_equal(peak_replicas(*state, &trial), 4);
}

/* 1 replica, 4 from 15 s, 8 from 30 s, 16 from 45 s, and the 30 that it wants from 60 s. */
static void each_decision_doubles_the_fleet_or_takes_it_to_four(void **state)
{
    Trial trial = autoscaled(1, 1, 90);
    add_burst(*state, &trial, 30, 100);
    const KvsimResult *result = trial_replay(*state, &trial).result;
    assert_int_equal(result->fleet.peak_replicas, 30);
    assert_near(result->replica_seconds, 100 + 3 * 85 + 4 * 70 + 8 * 55 + 14 * 40, 1e-6);
    trial.config.fleet.replicas = 3; /* 6, 12, 24 and 30 */
    assert_near(trial_replay(*state, &trial).result->replica_seconds,
                3 * 100 + 3 * 85 + 6 * 70 + 12 * 55 + 6 * 40, 1e-6);
}

/* The second replica is asked for at 15 s. While it starts, it counts as idle. */
static void new_replica_serves_after_its_startup_delay(void **state)
{
    Trial trial = autoscaled(1, 5, 90);
    trial.config.fleet.router = "least-loaded";
    add_burst(*state, &trial, 8, 200);
    trial_add(*state, &trial, 104.9, 4, 1);
    trial_add(*state, &trial, 105, 4, 1);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[8].replica, 0);
    assert_int_equal(replay.outcomes[9].replica, 1);
    assert_int_equal(replay.result->fleet.started, 1);
}

/* Three replicas were last wanted at 90 s. */
static void scaling_down_waits_out_the_window(void **state)
{
    Trial trial = autoscaled(3, 2, 90);
    add_burst(*state, &trial, 6, 100);
    trial_add(*state, &trial, 999, 4, 1);
    const KvsimResult *result = trial_replay(*state, &trial).result;
    assert_near(result->replicas[0].serving_s, 1000, 1e-9);
    assert_near(result->replicas[1].serving_s, 390, 1e-9);
    assert_near(result->replicas[2].serving_s, 390, 1e-9);
    trial.config.fleet.autoscaler.min_replicas = 2;
    assert_int_equal(trial_replay(*state, &trial).result->fleet.drained, 1);
}

static void failed_replica_is_replaced_at_once_under_an_autoscaler(void **state)
{
    Trial trial = autoscaled(1, 10, 90);
    SCRIPT(trial, {2 * NS_PER_S, KVSIM_REPLICA_FAILS, 0});
    trial_add(*state, &trial, 0, 4, 1);
    trial_add(*state, &trial, 91, 4, 1);
    trial_add(*state, &trial, 92, 4, 1);
    const TrialReplay replay = trial_replay(*state, &trial);
    assert_int_equal(replay.outcomes[1].end, KVSIM_NO_REPLICA);
    assert_served(replay.outcomes[2], 93, 93, 0, 0);
}

/* Turn by turn, it would take 10^12 events. */
static void idle_decades_cost_nothing(void **state)
{
    Trial trial = autoscaled(2, 10, 90);
    trial.config.fleet.router = "least-loaded";
    trial.config.fleet.router_lag_ns = NS_PER_S / 1000;
    trial.config.fleet.door.watermarks = (KvsimWatermarks){6, 4, 10, 0};
    trial_add(*state, &trial, 0, 4, 5);
    trial_add(*state, &trial, 1e9, 4, 5);
    const TrialReplay replay =
        trial_watch(*state, &trial, (TrialWatch){.sample_every_ns = NS_PER_S});
    assert_near(replay.result->replica_seconds, 1e9 + 5 + 300, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(joining_replica_is_cold_and_paid_for_from_then),
        ARENA_TEST(draining_replica_finishes_its_requests_and_takes_no_more),
        ARENA_TEST(hit_stays_with_the_replica_that_had_it_when_that_fails),
        ARENA_TEST(failed_replicas_requests_start_afresh_elsewhere_in_order),
        ARENA_TEST(replica_that_returns_has_lost_its_cache_and_its_own_tier),
        ARENA_TEST(autoscaler_wants_the_total_over_the_target_beyond_its_tolerance),
        ARENA_TEST(autoscaler_reads_kv_usage_and_the_queue),
        ARENA_TEST(each_decision_doubles_the_fleet_or_takes_it_to_four),
        ARENA_TEST(new_replica_serves_after_its_startup_delay),
        ARENA_TEST(scaling_down_waits_out_the_window),
        ARENA_TEST(failed_replica_is_replaced_at_once_under_an_autoscaler),
        ARENA_TEST(idle_decades_cost_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
