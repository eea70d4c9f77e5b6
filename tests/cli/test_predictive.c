/* What the predictive policy promises against `lru`, on whole workloads. */

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define BOTH "--model llama-3.1-8b --policy lru,predictive"

/* predictive's figure over lru's. */
static double ratio(const cJSON *result, const char *path)
{
    const cJSON *runs = json_at(result, "runs");
    return figure_at(cJSON_GetArrayItem(runs, 1), path) /
           figure_at(cJSON_GetArrayItem(runs, 0), path);
}

static void assert_ratio_at_most(const cJSON *result, const char *path, double max)
{
    if (!(ratio(result, path) <= max)) {
        fail_msg("%s is %g times lru's, and may be %g", path, ratio(result, path), max);
    }
}

static void assert_all_but_stops_preempting(const cJSON *result)
{
    assert_ratio_at_most(result, "preemptions", 0.1);
    assert_ratio_at_most(result, "latency_s.p95", 1);
    assert_ratio_at_most(result, "tpot_s.p99", 1);
    assert_ratio_at_most(result, "ttft_s.p95", 1.02);
    assert_near(ratio(result, "requests.completed"), 1, 0);
}

static void a_saturated_rtx_4090_all_but_stops_preempting(void **state)
{
    const char *server =
        text_format(*state,
                    "--trace %s --model llama-3.1-8b --gpu rtx-4090 --engine vllm-0.19 "
                    "--num-gpu-blocks-override 2588",
                    shared_data(*state, "measured/rtx4090-llama-3.1-8b.jsonl"));
    assert_all_but_stops_preempting(command_json(*state, "run %s --policy lru,predictive", server));
    const char *profile = temporary_file(*state, "profile.json", "");
    assert_int_equal(command_run(*state, "calibrate %s --out %s", server, profile).status, 0);
    assert_all_but_stops_preempting(
        command_json(*state, "run %s --policy lru,predictive --profile %s", server, profile));
}

static void assert_no_slower(const cJSON *result)
{
    static const char *const paths[] = {"ttft_s.mean", "ttft_s.p95",     "tpot_s.mean",
                                        "tpot_s.p99",  "latency_s.mean", "latency_s.p95"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_ratio_at_most(result, paths[i], 1.01);
    }
}

static void with_memory_to_spare_real_traffic_is_no_slower(void **state)
{
    assert_no_slower(command_json(*state, "run --trace %s --gpu h100-sxm --limit 4000 " BOTH,
                                  shared_data(*state, "traces/azure-conv-2023.csv")));
    assert_no_slower(command_json(*state,
                                  "run --trace %s --gpu rtx-pro-6000 --max-num-seqs 128 " BOTH,
                                  shared_data(*state, "measured/rtxpro6000-llama-3.1-8b.jsonl")));
}

static void with_memory_to_spare_a_burst_is_no_slower(void **state)
{
    assert_no_slower(command_json(*state, "run --preset bursty --count 1500 --gpu h100-sxm "
                                          "--kv-blocks 1000000 " BOTH));
}

/* They peak at about half of the pool, before any length has been learned. */
static void with_memory_to_spare_a_cold_start_is_no_slower(void **state)
{
    assert_no_slower(command_json(*state,
                                  "run --gpu h100-sxm --prompt-tokens 128 --output-tokens 128 "
                                  "--clients 1000 --count 1000 " BOTH));
}

/* Eight run at once, of six blocks each at most. A guess of 1,024 tokens would fill the pool. */
static void a_small_pool_with_room_for_all_is_not_served_one_at_a_time(void **state)
{
    const cJSON *result = command_json(
        *state, "run --step-time 0.05 --kv-blocks 60 --prompt-tokens 64 --output-tokens 30 "
                "--rate 5 --arrivals even --count 100 " BOTH);
    assert_ratio_at_most(result, "latency_s.mean", 1.05);
}

static void under_pressure_it_preempts_less_and_serves_as_much(void **state)
{
    const cJSON *result =
        command_json(*state, "run --preset chat --count 1500 --gpu rtx-4090 " BOTH);
    assert_ratio_at_most(result, "preemptions", 0.25);
    assert_ratio_at_most(result, "duration_s", 1.01);
    assert_near(ratio(result, "requests.completed"), 1, 0);
}

static void equally_long_outputs_cost_no_throughput(void **state)
{
    const cJSON *result =
        command_json(*state, "run --gpu rtx-4090 --prompt-tokens 1024 "
                             "--output-tokens 1024 --clients 128 --count 600 " BOTH);
    assert_ratio_at_most(result, "preemptions", 0.1);
    assert_ratio_at_most(result, "duration_s", 1);
}

static void a_rival_part_serves_as_a_policy_name(void **state)
{
    const char *run = "run --preset chat --count 200 --kv-blocks 1500 --step-time 20ms --policy";
    const cJSON *result = command_json(*state, "%s at-arrival,lru:allocation=at-arrival", run);
    assert_near(ratio(result, "latency_s.mean"), 1, 0);
    result = command_json(*state, "%s shortest,lru:order=shortest", run);
    assert_near(ratio(result, "latency_s.mean"), 1, 0);
    command_refused(*state, "does not use the component \"feedback\"", "%s lru:caution=2", run);
}

static void learned_feedback_preempts_far_less_than_lru_too(void **state)
{
    const cJSON *result =
        command_json(*state, "run --preset chat --clients 64 --count 600 --kv-blocks 1500 "
                             "--step-time 20ms --prompt-tokens 200 --output-tokens 300 "
                             "--policy lru,predictive:feedback=learned:conservative_s=0");
    assert_ratio_at_most(result, "preemptions", 0.5);
    assert_near(ratio(result, "requests.completed"), 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_saturated_rtx_4090_all_but_stops_preempting),
        ARENA_TEST(with_memory_to_spare_real_traffic_is_no_slower),
        ARENA_TEST(with_memory_to_spare_a_burst_is_no_slower),
        ARENA_TEST(with_memory_to_spare_a_cold_start_is_no_slower),
        ARENA_TEST(a_small_pool_with_room_for_all_is_not_served_one_at_a_time),
        ARENA_TEST(under_pressure_it_preempts_less_and_serves_as_much),
        ARENA_TEST(learned_feedback_preempts_far_less_than_lru_too),
        ARENA_TEST(equally_long_outputs_cost_no_throughput),
        ARENA_TEST(a_rival_part_serves_as_a_policy_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
