/* `run --repeat` and `compare`, end to end. */

#include <string.h>

#include "sim/base/text.h"
#include "tests/support/command.h"

#define EXAMPLE "scenarios/examples/compare.json --count 600 --quiet "
#define TOY "--kv-blocks 40 --step-time 10ms --policy lru "

/* The path of the command's result. */
static const char *saved(Arena *arena, const char *command)
{
    const char *path = temporary_path(arena, "result.json");
    assert_int_equal(command_run(arena, "%s --out %s", command, path).status, 0);
    return path;
}

static const char *recorded_trace(Arena *arena, int prompt_tokens)
{
    Text trace = {.arena = arena};
    text_add(&trace, CSV_HEADER);
    for (int i = 0; i < 50; i++) {
        text_add(&trace, "%.6f,%d,20\n", i * 0.031337, prompt_tokens);
    }
    return temporary_file(arena, "trace.csv", trace.bytes);
}

static void a_worse_policy_fails_and_an_unchanged_one_passes(void **state)
{
    const char *base = saved(*state, "run " EXAMPLE "--repeat 6 --policy lru");
    const char *again = saved(*state, "run " EXAMPLE "--repeat 6 --policy lru,lru:eviction=fifo");
    assert_int_equal(command_run(*state, "compare %s %s --tolerance all=0", base, again).status, 0);

    const char *markdown = temporary_path(*state, "gate.md");
    const char *junit = temporary_path(*state, "gate.xml");
    const Ran worse = command_run(*state,
                                  "compare %s %s --base-policy lru --new-policy lru:eviction=fifo "
                                  "--markdown %s --junit %s",
                                  base, again, markdown, junit);
    assert_int_equal(worse.status, 1);
    assert_contains(worse.out, "Failed: ");
    assert_contains(read_whole_file(*state, markdown), "**regressed**");
    assert_contains(read_whole_file(*state, junit), "name=\"prefix_hit_rate\">\n      <failure");

    const Ran missing = command_run(*state, "compare %s %s", again, base);
    assert_int_equal(missing.status, 1);
    assert_contains(missing.out, "lru:eviction=fifo is missing");
}

static void each_repeat_is_the_run_of_its_seed(void **state)
{
    const char *command = "run " EXAMPLE "--policy lru --seed 5 --repeat 3 --json --jobs";
    const Ran ran = command_run(*state, "%s 1", command);
    assert_string_equal(ran.out, command_run(*state, "%s 3", command).out);
    const cJSON *run = item_at(ran.json, "runs", 0);
    const cJSON *values = json_at(run, "intervals.ttft_s.p95.values");
    const cJSON *last = command_json(*state, "run " EXAMPLE "--policy lru --seed 7 --repeat 1");
    assert_int_equal(cJSON_GetArraySize(values), 3);
    assert_near(cJSON_GetNumberValue(cJSON_GetArrayItem(values, 0)), figure_at(run, "ttft_s.p95"),
                0);
    assert_near(cJSON_GetNumberValue(cJSON_GetArrayItem(values, 2)),
                figure_at(first_run(last), "ttft_s.p95"), 0);
}

static void a_recorded_trace_is_read_once_and_jittered(void **state)
{
    const char *trace = recorded_trace(*state, 100);
    const cJSON *result = command_json(*state, "run --trace - " TOY "--repeat 4 <%s", trace);
    const cJSON *mean = json_at(first_run(result), "intervals.ttft_s.mean");
    assert_near(figure_at(result, "config.jitter"), 0.001, 0);
    assert_true(figure_at(mean, "high") > figure_at(mean, "low"));
    assert_contains(command_run(*state, "run --trace %s " TOY "--repeat 4 --jitter 0", trace).err,
                    "Every repeat gave the same figures");
}

static const char *replay_of(Arena *arena, int prompt_tokens, const char *options)
{
    return saved(arena, text_format(arena, "run --trace %s " TOY "%s",
                                    recorded_trace(arena, prompt_tokens), options));
}

static void another_experiment_is_refused_unless_allowed(void **state)
{
    const char *base = replay_of(*state, 100, "");
    const char *longer = replay_of(*state, 700, ""); /* 44 blocks each: all are rejected */
    assert_int_equal(command_run(*state, "compare %s %s", base, replay_of(*state, 100, "")).status,
                     0);
    command_refused(*state, "--allow-different trace", "compare %s %s", base, longer);
    command_refused(*state, "kv_blocks 40, then 80", "compare %s %s --allow-different trace", base,
                    replay_of(*state, 100, "--kv-blocks 80"));
    const Ran ran = command_run(*state, "compare %s %s --allow-different trace", base, longer);
    assert_int_equal(ran.status, 1);
    assert_contains(ran.out, "requests.rejected went from 0 to 50");
}

static void a_gate_without_memory_pressure_warns(void **state)
{
    const char *roomy = replay_of(*state, 100, "--kv-blocks 100000");
    const char *tight = replay_of(*state, 100, "");
    assert_contains(command_run(*state, "compare %s %s", roomy, roomy).err, "tests nothing");
    assert_string_equal(command_run(*state, "compare %s %s", tight, tight).err, "");
}

static void cache_results_are_gated_at_each_capacity(void **state)
{
    const char *curves =
        saved(*state, "cache " EXAMPLE "--kv-blocks 2000,4000 --policy lru,belady");
    const char *roomy = saved(*state, "cache " EXAMPLE "--kv-blocks 9000000 --policy lru");
    const char *across = "--base-policy belady --new-policy lru";
    assert_int_equal(command_run(*state, "compare %s %s", curves, curves).status, 0);
    const Ran worse = command_run(*state, "compare %s %s %s", curves, curves, across);
    assert_int_equal(worse.status, 1);
    assert_contains(worse.out, "prefix_hit_rate at 4,000 blocks");
    assert_contains(command_run(*state, "compare %s %s", roomy, roomy).err, "tests nothing");
    command_refused(*state, "two of `cache`", "compare %s %s", curves, replay_of(*state, 100, ""));
}

static void two_sweeps_are_judged_point_by_point(void **state)
{
    const char *sweep = "sweep --preset chat --count 200 --step-time 20ms --policy lru,fifo "
                        "--vary kv-blocks=600,1200..8400:1200";
    const char *base = temporary_path(*state, "base.json");
    const char *slower = temporary_path(*state, "slower.json");
    command_json(*state, "%s --out %s", sweep, base);
    command_json(*state, "%s --step-time-scale 2 --out %s", sweep, slower);
    const cJSON *same = command_json(*state, "compare %s %s", base, base);
    assert_int_equal(cJSON_GetArraySize(json_at(same, "comparisons")), 16);
    assert_null(strstr(command_run(*state, "compare %s %s", base, base).out, "point"));

    command_refused(*state, "step_time_scale", "compare %s %s", base, slower);
    const Ran worse = command_run(*state, "compare %s %s --allow-different settings", base, slower);
    assert_int_equal(worse.status, 1);
    assert_contains(worse.out, "fifo at point 7 (kv_blocks=8400)");

    const Ran across =
        command_run(*state, "compare %s %s --base-policy lru --new-policy fifo --json", base, base);
    assert_int_equal(cJSON_GetArraySize(json_at(across.json, "comparisons")), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_worse_policy_fails_and_an_unchanged_one_passes),
        ARENA_TEST(each_repeat_is_the_run_of_its_seed),
        ARENA_TEST(a_recorded_trace_is_read_once_and_jittered),
        ARENA_TEST(another_experiment_is_refused_unless_allowed),
        ARENA_TEST(a_gate_without_memory_pressure_warns),
        ARENA_TEST(cache_results_are_gated_at_each_capacity),
        ARENA_TEST(two_sweeps_are_judged_point_by_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
