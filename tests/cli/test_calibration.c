/* `kvsim calibrate`, `kvsim validate`, and the profiles that pass between them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define SERVER "--model llama-3.1-8b --gpu l40s --policy lru "
#define LOOP "--prompt-tokens 500 --output-tokens 30 --count 12 "
#define T4 "scenarios/examples/t4-long-context.json "
#define T4_PROFILE "--profile scenarios/examples/profiles/t4-long-context.json " LOOP "--clients 2 "
/* With steps of 1 s, the two timed requests have TTFTs of 1 s and latencies of 3 and 5 s. */
#define TOY "--kv-blocks 50 --step-time 1 --no-async-scheduling "
#define TIMED "arrival_s,prompt_tokens,output_tokens,observed_ttft_s,observed_latency_s\n"

static const cJSON *row_with(const cJSON *result, const char *array, const char *key,
                             const char *value)
{
    const cJSON *rows = json_at(result, array);
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, rows) {
        if (strcmp(json_string_at(row, key, ""), value) == 0) {
            return row;
        }
    }
    fail_msg("no %s is %s", key, value);
    return NULL;
}

static double error_of(const cJSON *result, const char *figure)
{
    return figure_at(row_with(result, "figures", "figure", figure), "error");
}

static double of_run(const cJSON *result, const char *path)
{
    return figure_at(first_run(result), path);
}

static const char *toy_trace(Arena *arena)
{
    return temporary_file(arena, "toy.csv", TIMED "0,16,3,1,3\n10,16,2,,\n20,16,5,2,4\n");
}

static void validate_compares_only_the_timed_rows(void **state)
{
    const Ran ran = command_run(*state, "validate --trace %s " TOY "--json", toy_trace(*state));
    assert_int_equal(ran.status, 1);
    assert_near(figure_at(ran.json, "timed_requests"), 2, 0);
    assert_near(error_of(ran.json, "ttft_s.mean"), 1 / 1.5 - 1, 1e-9);
    assert_near(error_of(ran.json, "tpot_s.mean"), 1 / 0.75 - 1, 1e-9);
    assert_near(error_of(ran.json, "latency_s.p95"), 4.9 / 3.95 - 1, 1e-9);
    assert_near(error_of(ran.json, "latency_s.per_request"), 0.25 / 2, 1e-9);
}

/* An L40S reads these 16 GB of weights in about 20 ms. */
static void milliseconds_given_as_seconds_are_refused(void **state)
{
    static const char *const figures[] = {"tpot_s.mean=30", "tpot_s.mean=15",
                                          "tpot_s.mean=23ms,ttft_s.mean=95"};
    const char *profile = temporary_path(*state, "p.json");
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        command_refused(*state, "milliseconds given as seconds",
                        "calibrate " SERVER LOOP "--observed clients=1,%s --out %s", figures[i],
                        profile);
    }
    Text trace = {.arena = *state};
    text_add(&trace, TIMED);
    for (int i = 0; i < 30; i++) {
        text_add(&trace, "%d,500,5,60,160\n", i);
    }
    command_refused(*state, "observed_ttft_ms=NAME", "calibrate " SERVER "--trace %s --out %s",
                    temporary_file(*state, "ms.csv", trace.bytes), profile);
    assert_int_not_equal(access(profile, F_OK), 0);
    command_json(*state, "calibrate " SERVER LOOP "--observed clients=1,tpot_s.mean=300ms");
}

static void validate_exits_1_only_past_a_tolerance(void **state)
{
    const char *trace = toy_trace(*state);
    assert_int_equal(
        command_run(*state, "validate --trace %s " TOY "--rows :2 --tolerance 0", trace).status, 0);
    assert_int_equal(
        command_run(*state, "validate --trace %s " TOY "--tolerance 50%%", trace).status, 0);
    const Ran named =
        command_run(*state, "validate --trace %s " TOY "--tolerance latency_s.p50=5%%,50%%", trace);
    assert_int_equal(named.status, 1);
    assert_contains(named.out, "past 5%");
    const Ran unserved =
        command_run(*state, "validate --trace %s " TOY "--max-model-len 16", trace);
    assert_int_equal(unserved.status, 1);
    assert_contains(unserved.out, "did not complete 2 requests");
}

static void evidence_that_cannot_be_used_is_refused(void **state)
{
    const char *trace = toy_trace(*state);
    command_refused(*state, "no request within --rows", "validate --trace %s " TOY "--rows 1:2",
                    trace);
    command_refused(*state, "FIRST:END", "validate --trace %s " TOY "--rows 150", trace);
    command_refused(*state, "changes the load", "validate --trace %s " TOY "--rate-scale 2", trace);
    command_refused(*state, "changes the load", "validate --trace %s " TOY "--rate 2", trace);
    command_refused(*state, "not among the measured",
                    "validate --trace %s " TOY "--tolerance ttft=5%%", trace);
    command_refused(*state, "write a share", "validate --trace %s " TOY "--tolerance 5", trace);
    command_refused(*state, "is no figure",
                    "calibrate " SERVER LOOP "--observed clients=2,tpot=20ms");
    command_refused(*state, "no measurement", "calibrate " SERVER LOOP "--observed clients=2");
    command_refused(*state, "differ in gpu",
                    "calibrate " SERVER LOOP "--clients 2 "
                    "--observed tpot_s.mean=1 --observed gpu=h200,tpot_s.mean=1");
    command_refused(*state, "--model and --gpu", "calibrate --trace %s", trace);
}

/* What a server whose steps are 1.5 times the estimate would log, for every other request. */
static const char *slow_servers_trace(Arena *arena)
{
    Text trace = {.arena = arena};
    text_add(&trace, TIMED);
    for (int i = 0; i < 24; i++) {
        text_add(&trace, "%g,%d,%d,,\n", 0.31 * i, 200 + i * 577 % 2000, 20 + i * 13 % 40);
    }
    const char *requests = temporary_path(arena, "requests.csv");
    command_json(arena, "run --trace %s " SERVER "--step-time-scale 1.5 --requests %s",
                 temporary_file(arena, "untimed.csv", trace.bytes), requests);
    size_t count = 0;
    char **lines = text_split(arena, read_whole_file(arena, requests), '\n', &count);
    Text timed = {.arena = arena};
    text_add(&timed, TIMED);
    for (size_t i = 1; i + 1 < count; i++) {
        char **cells = text_split(arena, lines[i], ',', &(size_t){0});
        const double arrival_s = strtod(cells[2], NULL);
        text_add(&timed, "%s,%s,%s,", cells[2], cells[6], cells[7]);
        text_add(&timed, "%s\n",
                 i % 2 == 0 ? ","
                            : text_format(arena, "%.9f,%.9f", strtod(cells[4], NULL) - arrival_s,
                                          strtod(cells[5], NULL) - arrival_s));
    }
    return temporary_file(arena, "timed.csv", timed.bytes);
}

static void calibrate_recovers_a_known_server_from_some_rows(void **state)
{
    const char *trace = slow_servers_trace(*state);
    const char *profile = temporary_path(*state, "profile.json");
    const cJSON *fit =
        command_json(*state, "calibrate --trace %s " SERVER "--out %s --jobs 2", trace, profile);
    assert_near(figure_at(fit, "timed_requests"), 12, 0);
    assert_near(figure_at(fit, "profile.step.weight_read_s") /
                    figure_at(fit, "profile.datasheet.weight_read_s"),
                1.5, 0.05);
    assert_near(figure_at(fit, "profile.step.token_s") /
                    figure_at(fit, "profile.datasheet.token_s"),
                1.5, 0.1);
    assert_int_equal(command_run(*state, "validate --trace %s " SERVER, trace).status, 1);
    const cJSON *judged = command_json(*state, "validate --trace %s --profile %s", trace, profile);
    assert_string_equal(json_string_at(judged, "setup.step_time.source", ""), "calibrated");
    assert_near(error_of(judged, "latency_s.mean"), 0, 0.01);

    const char *again = temporary_path(*state, "again.json");
    command_json(*state, "calibrate --trace %s " SERVER "--out %s --jobs 1", trace, again);
    assert_string_equal(read_whole_file(*state, again), read_whole_file(*state, profile));
}

static void one_summary_point_is_met_and_says_nothing_of_prefill(void **state)
{
    const cJSON *fit =
        command_json(*state, "calibrate " SERVER LOOP "--observed 'clients=1, tpot_s.mean=30ms'");
    assert_near(error_of(fit, "tpot_s.mean"), 0, 0.005);
    assert_true(cJSON_IsFalse(json_at(row_with(fit, "coefficients", "name", "token_s"), "pinned")));
    assert_contains(json_print(*state, json_at(fit, "profile.unpinned"), false),
                    "attention_pair_s");
}

static void a_full_pool_asks_for_the_engines_version(void **state)
{
    static const char fit[] =
        "calibrate " SERVER LOOP "--kv-blocks 68 --observed clients=2,tpot_s.mean=30ms";
    assert_contains(command_run(*state, "%s", fit).err, "give --engine vllm-0.19");
    assert_null(strstr(command_run(*state, "%s --engine vllm", fit).err, "--engine"));
}

static void a_profile_for_something_else_is_rescaled_or_refused(void **state)
{
    const cJSON *own = command_json(*state, "run " T4_PROFILE);
    const cJSON *split = command_json(*state, "run " T4_PROFILE "--gpu l4 --dtype float16");
    assert_string_equal(json_string_at(own, "setup.step_time.source", ""), "calibrated");
    assert_string_equal(json_string_at(split, "setup.step_time.source", ""), "rescaled");
    assert_true(json_number_at(split, "setup.step_time.error", 0) >
                json_number_at(own, "setup.step_time.error", 1));
    assert_true(of_run(split, "ttft_s.mean") < of_run(own, "ttft_s.mean"));
    assert_contains(command_run(*state, "run " T4_PROFILE "--tp 2").err,
                    "--tensor-parallel-size 1");
    command_refused(*state, "says nothing of", "run " T4_PROFILE "--model llama-3.1-8b --gpu h200");
    command_refused(*state, "not a profile", "run " SERVER LOOP "--clients 1 --profile " T4);
}

/* Measured: no queue at 1.10 and one at 1.15; with 32 in flight at 1.25, 27.98 s and 59 rejected.
 */
static void the_t4_example_has_its_knee_at_1_15(void **state)
{
    assert_in_range(of_run(command_json(*state, "run " T4 "--rate 1.10"), "peak_running"), 16, 31);
    const cJSON *knee = command_json(*state, "run " T4);
    assert_near(of_run(knee, "requests.offered"), 689, 1);
    assert_in_range(of_run(knee, "peak_waiting"), 5, 20);
    assert_near(of_run(knee, "block_utilization.peak"), 0.26, 0.01);
    const cJSON *capped = command_json(*state, "run " T4 "--rate 1.25 --max-concurrency 32");
    assert_near(of_run(capped, "latency_s.p95"), 28, 1);
    assert_near(of_run(capped, "requests.rejected"), 59, 10);
}

/* Its pool is always full, so every step reads about the same KV. */
static void a_real_rtx_4090_is_predicted_from_its_first_half(void **state)
{
    const char *run = text_format(
        *state,
        "--trace %s --model llama-3.1-8b --gpu rtx-4090 --engine vllm-0.19 --kv-blocks 2587",
        shared_data(*state, "measured/rtx4090-llama-3.1-8b.jsonl"));
    assert_near(error_of(command_json(*state, "validate %s --tolerance 20%%", run), "tpot_s.mean"),
                0, 0.1);
    const char *profile = temporary_path(*state, "profile.json");
    const cJSON *fit = command_json(*state, "calibrate %s --rows :150 --out %s", run, profile);
    assert_string_equal(
        json_string_at(row_with(fit, "coefficients", "name", "kv_read_s"), "confused_with", ""),
        "weight_read_s");
    command_json(*state,
                 "validate %s --rows 150: --profile %s --tolerance "
                 "1%%,ttft_s.p95=2%%,tpot_s.p95=2%%,latency_s.p95=2%%",
                 run, profile);
}

static void a_profile_of_a_model_outside_the_catalogue_asks_for_its_config(void **state)
{
    const char *profile = temporary_path(*state, "p.json");
    command_shell(
        *state, "sed 's/qwen2.5-0.5b/ours/' scenarios/examples/profiles/t4-long-context.json > %s",
        profile);
    command_refused(*state, "give that config.json again", "run " LOOP "--clients 2 --profile %s",
                    profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(validate_compares_only_the_timed_rows),
        ARENA_TEST(milliseconds_given_as_seconds_are_refused),
        ARENA_TEST(validate_exits_1_only_past_a_tolerance),
        ARENA_TEST(evidence_that_cannot_be_used_is_refused),
        ARENA_TEST(calibrate_recovers_a_known_server_from_some_rows),
        ARENA_TEST(one_summary_point_is_met_and_says_nothing_of_prefill),
        ARENA_TEST(a_full_pool_asks_for_the_engines_version),
        ARENA_TEST(a_profile_for_something_else_is_rescaled_or_refused),
        ARENA_TEST(the_t4_example_has_its_knee_at_1_15),
        ARENA_TEST(a_real_rtx_4090_is_predicted_from_its_first_half),
        ARENA_TEST(a_profile_of_a_model_outside_the_catalogue_asks_for_its_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
