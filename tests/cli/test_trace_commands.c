/* trace stats, convert and generate, and the traffic options of every command. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define ENGINE "--policy lru --step-time 0.01 --kv-blocks 100000 --max-num-batched-tokens 8192"
#define FIXED "--prompt-tokens 64 --output-tokens 10"
#define LENGTHS_ONLY "num_prefill_tokens,num_decode_tokens\n100,10\n200,20\n300,30\n"

static void stats_count_every_row_and_reuse_only_what_is_replayed(void **state)
{
    const char *trace = temporary_file(*state, "t.csv",
                                       "arrival_s,prompt_tokens,output_tokens,session,priority\n"
                                       "0,100,20,a,0\n1,2000,0,,0\n1,150,10,a,0\n4,50,5,b,1\n");
    const cJSON *stats = command_json(*state, "trace stats %s", trace);
    assert_near(figure_at(stats, "requests"), 4, 0);
    assert_near(figure_at(stats, "failed"), 1, 0);
    assert_near(figure_at(stats, "duration_s"), 4, 0);
    assert_near(figure_at(stats, "prompt_tokens.sum"), 2300, 0);
    assert_near(figure_at(stats, "prompt_tokens.p50"), 125, 0);
    assert_near(figure_at(stats, "output_tokens.sum"), 35, 0);
    assert_near(figure_at(stats, "burstiness.gap_cv"), sqrt(10 / 3.0 - 16 / 9.0) / (4 / 3.0), 1e-9);
    assert_near(figure_at(stats, "conversations.count"), 2, 0);
    assert_near(figure_at(stats, "best_prefix_hit_rate"), 120 / 300.0, 1e-12);
    assert_near(figure_at(stats, "unique_kv_tokens"), 160 + 55, 0);
    const cJSON *cohorts = json_at(stats, "cohorts");
    const cJSON *last = cJSON_GetArrayItem(cohorts, cJSON_GetArraySize(cohorts) - 1);
    assert_string_equal(json_string_at(last, "field", ""), "priority");
    assert_near(figure_at(last, "share"), 0.25, 0);
    assert_contains(command_run(*state, "trace stats %s", trace).out, "4; 1 failed");
}

/* With rows taken one by one, 54,098,411 of its 144,793,823 prompt tokens were seen before. */
static void mooncake_has_its_known_reuse_and_coarse_times(void **state)
{
    const char *trace = shared_data(*state, "traces/mooncake-conversation.jsonl");
    const Ran ran = command_run(*state, "trace stats %s --json", trace);
    assert_near(figure_at(ran.json, "unique_prompt_tokens"), 144793823 - 54098411, 0);
    assert_contains(ran.err, "--jitter 3s");
    const Ran spread = command_run(*state, "trace stats %s --jitter auto --json", trace);
    assert_string_equal(spread.err, "");
    assert_near(figure_at(spread.json, "burstiness.tied_share"), 0, 0);
}

static void assert_alike(const cJSON *copy, const cJSON *original)
{
    static const char *const keys[] = {"requests_per_s", "prompt_tokens.mean",
                                       "output_tokens.mean"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_near(figure_at(copy, keys[i]) / figure_at(original, keys[i]), 1, 0.05);
    }
    assert_near(json_number_at(copy, "best_prefix_hit_rate", 0),
                json_number_at(original, "best_prefix_hit_rate", 0), 0.05);
}

static void a_fitted_workload_keeps_rate_lengths_and_reuse_without_its_trace(void **state)
{
    static const char *const names[] = {"traces/mooncake-conversation.jsonl",
                                        "traces/azure-conv-2023.csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *trace = shared_data(*state, names[i]);
        const char *saved = temporary_path(*state, "like.json");
        const cJSON *original = command_json(*state, "trace stats %s", trace);
        command_json(*state, "trace generate --like %s --save-workload %s", trace, saved);
        assert_alike(command_json(*state, "trace stats --like %s", trace), original);
        assert_alike(command_json(*state, "trace stats --workload %s --seed 7", saved), original);
    }
}

static void a_fit_recovers_the_burstiness_that_made_the_trace(void **state)
{
    const char *trace = temporary_path(*state, "t.csv");
    const char *saved = temporary_path(*state, "like.json");
    command_json(*state, "trace generate " FIXED " --rate 9 --arrival-cv 2 --count 20000 --out %s",
                 trace);
    command_json(*state, "trace generate --like %s --save-workload %s", trace, saved);
    const char *text = read_whole_file(*state, saved);
    cJSON *workload = NULL;
    KvsimError error;
    assert_ok(json_parse(*state, saved, text, strlen(text), &workload, &error), &error);
    assert_near(figure_at(workload, "arrivals.cv"), 2, 0.2);
    assert_near(figure_at(workload, "arrivals.rate"), 9, 0.45);
}

static void assert_same_run(Arena *arena, const char *traffic, const char *file_name)
{
    const char *file = temporary_path(arena, file_name);
    if (traffic[0] == '-') {
        command_json(arena, "trace generate %s --out %s", traffic, file);
    } else {
        command_json(arena, "trace convert %s %s", traffic, file);
    }
    const cJSON *original = first_run(
        command_json(arena, "run %s%s " ENGINE, traffic[0] == '-' ? "" : "--trace ", traffic));
    const cJSON *copy = first_run(command_json(arena, "run --trace %s " ENGINE, file));
    assert_true(figure_at(original, "requests.completed") > 0);
    assert_string_equal(json_print(arena, copy, false), json_print(arena, original, false));
}

static void a_generated_file_replays_as_its_workload_does(void **state)
{
    assert_same_run(*state, "--preset chat --count 300 --warmup 10s", "t.jsonl.gz");
    assert_same_run(*state, "--preset chat --count 300 --jitter 90s", "t.jsonl");
    assert_same_run(*state, "--preset agent --count 40 --clients 3", "t.CSV");
}

static void a_converted_sample_replays_as_the_original_does(void **state)
{
    static const char *const names[] = {
        "mooncake-conversation.jsonl", "mooncake-sessions-delta.jsonl",
        "bailian-traceA.jsonl",        "llmservingsim-token-ids.jsonl",
        "weka-agent-subagents.json",   "vllm-otlp.json",
        "aiperf-export-2025.jsonl",    "burstgpt-v1.csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_same_run(*state, shared_data(*state, text_format(*state, "formats/%s", names[i])),
                        i % 2 == 0 ? "t.csv" : "t.jsonl");
    }
}

static void mooncake_to_mooncake_keeps_the_ids(void **state)
{
    static const char rows[] =
        "{\"timestamp\":0,\"input_length\":600,\"output_length\":3,\"hash_ids\":[0,1]}\n"
        "{\"timestamp\":25,\"input_length\":700,\"output_length\":4,\"hash_ids\":[0,2]}\n";
    assert_string_equal(
        command_run_with_input(*state, rows, "trace convert - - --format mooncake").out, rows);
}

static void a_scenario_holds_its_workload_and_flags_win_over_it(void **state)
{
    const char *scenario = temporary_file(
        *state, "s.json",
        "{\"workload\": {\"duration_s\": \"1m\", \"prompt_tokens\": 64, \"output_tokens\": 10, "
        "\"arrivals\": {\"process\": \"even\", \"rate\": 2}}}");
    static const struct {
        const char *flags;
        double requests;
    } cases[] = {{"", 120},         {"--rate 3", 180},    {"--count 7", 7},
                 {"--loop 2", 240}, {"--warmup 15s", 90}, {"--preset rag --count 5", 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *result = command_json(*state, "run %s %s " ENGINE, scenario, cases[i].flags);
        assert_near(figure_at(first_run(result), "requests.completed"), cases[i].requests, 0);
    }
}

static void a_closed_loop_keeps_its_clients_running(void **state)
{
    const cJSON *run =
        first_run(command_json(*state, "run " FIXED " --clients 8 --count 80 " ENGINE));
    assert_near(figure_at(run, "peak_running"), 8, 0);
    assert_near(figure_at(run, "requests.completed"), 80, 0);
}

static void the_warm_up_fills_the_cache_and_stays_out_of_the_figures(void **state)
{
    const char *trace = temporary_file(*state, "t.csv",
                                       "arrival_s,prompt_tokens,output_tokens,prefix_id,"
                                       "prefix_tokens\n0,128,1,a,64\n9,128,1,a,64\n");
    const cJSON *run = first_run(command_json(*state, "run --trace %s --warmup 5s " ENGINE, trace));
    assert_near(figure_at(run, "requests.offered"), 1, 0);
    assert_near(figure_at(run, "prefix_hit_rate"), 0.5, 0);
}

static void an_assumed_hit_rate_is_reached_in_the_engine_and_labelled(void **state)
{
    Text rows = {.arena = *state};
    text_add(&rows, "arrival_s,prompt_tokens,output_tokens,observed_cached_tokens\n");
    for (int i = 0; i < 1000; i++) {
        const int quarter = 200 + i * 37 % 500;
        text_add(&rows, "%d,%d,20,%d\n", i, 4 * quarter, quarter);
    }
    const char *trace = temporary_file(*state, "t.csv", text_string(&rows));
    const cJSON *logged =
        command_json(*state, "run --trace %s --assume-hit-rate logged " ENGINE, trace);
    assert_near(figure_at(logged, "trace.assumed_hit_rate"), 0.25, 1e-12);
    assert_near(figure_at(first_run(logged), "prefix_hit_rate"), 0.25, 0.02);
    assert_contains(command_run(*state, "run --trace %s --assume-hit-rate 60%% " ENGINE, trace).out,
                    "rest on an assumed hit rate");
    const char *two = temporary_file(*state, "two.csv",
                                     "arrival_s,prompt_tokens,output_tokens\n0,10,1\n99,990,1\n");
    assert_contains(command_run(*state, "trace stats %s --assume-hit-rate 0.5", two).err,
                    "reach a hit rate of 1.1%");
    assert_contains(
        command_run(*state, "trace stats %s --assume-hit-rate 0.5 --from 990", trace).err,
        "Without their turns before --from");
}

static void a_file_of_lengths_needs_arrivals_to_run(void **state)
{
    const char *trace = temporary_file(*state, "t.csv", LENGTHS_ONLY);
    command_refused(*state, "--rate", "run --trace %s " ENGINE, trace);
    assert_true(cJSON_IsNull(
        cJSON_GetObjectItem(command_json(*state, "trace stats %s", trace), "duration_s")));
    assert_near(figure_at(command_json(*state, "trace stats %s --rate 4 --arrivals even", trace),
                          "duration_s"),
                0.5, 0);
    const cJSON *resampled =
        command_json(*state, "trace stats --lengths-from %s --rate 4 --count 900", trace);
    assert_near(figure_at(resampled, "prompt_tokens.mean"), 200, 10);
    assert_near(figure_at(resampled, "prompt_tokens.sum"),
                10 * figure_at(resampled, "output_tokens.sum"), 0);
}

static void the_copy_of_a_trace_without_times_has_none(void **state)
{
    static const char *const copies[][3] = {
        {"c.csv", "", "prompt_tokens,output_tokens\n100,10\n"},
        {"c.jsonl", "", "{\"prompt_tokens\":100,\"output_tokens\":10}\n"},
        {"m.jsonl", "--format mooncake", "{\"input_length\":100,\"output_length\":10,"}};
    const char *trace = temporary_file(*state, "t.csv", LENGTHS_ONLY);
    const cJSON *original =
        first_run(command_json(*state, "run --trace %s --rate 4 " ENGINE, trace));
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        const char *copy = temporary_path(*state, copies[i][0]);
        command_json(*state, "trace convert %s %s %s", trace, copy, copies[i][1]);
        assert_contains(read_whole_file(*state, copy), copies[i][2]);
        command_refused(*state, "--rate", "run --trace %s " ENGINE, copy);
        const cJSON *run = first_run(command_json(*state, "run --trace %s --rate 4 " ENGINE, copy));
        assert_near(figure_at(run, "duration_s"), figure_at(original, "duration_s"), 0);
    }
    const char *timed = temporary_path(*state, "timed.csv");
    command_json(*state, "trace convert %s %s --rate 4 --arrivals even", trace, timed);
    assert_near(figure_at(command_json(*state, "trace stats %s", timed), "duration_s"), 0.5, 0);
    command_refused(*state, "no arrival times", "trace convert %s - --mix %s", timed, trace);
}

static void options_that_cannot_apply_are_refused(void **state)
{
    const char *trace =
        temporary_file(*state, "t.csv", "arrival_s,prompt_tokens,output_tokens\n0,9,9\n1,9,9\n");
    const char *out = temporary_path(*state, "out.jsonl");
    command_refused(*state, "did you mean chat?", "trace generate --preset caht");
    command_refused(*state, "say what to generate", "trace generate");
    command_refused(*state, "only one of", "trace stats %s --preset chat", trace);
    command_refused(*state, "--limit", "trace stats %s --count 1", trace);
    command_refused(*state, "need a --rate", "trace stats %s --arrivals even", trace);
    command_refused(*state, "later than", "trace stats %s --from 5 --until 2", trace);
    command_refused(*state, "no row gives", "trace stats %s --assume-hit-rate logged", trace);
    command_refused(*state, "has its own", "trace stats --preset chat --assume-hit-rate 0.5");
    command_refused(*state, "is generated", "trace stats --preset chat --skip-bad-rows");
    command_refused(*state, "closed loop", "trace stats --preset rag --clients 2 --rate-scale 2");
    command_refused(*state, "no request arrives", "trace convert %s %s --from 1h", trace, out);
    assert_int_equal(access(out, F_OK), -1);
}

static void a_wrong_key_in_a_workload_is_named_before_what_it_leaves_missing(void **state)
{
    command_refused(*state, "arrival: unknown key; did you mean arrivals?",
                    "trace stats --workload '{\"arrival\":{\"rate\":3}}'");
    command_refused(*state, "give --preset NAME", "trace stats --workload '{\"preset\":\"chat\"}'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(stats_count_every_row_and_reuse_only_what_is_replayed),
        ARENA_TEST(mooncake_has_its_known_reuse_and_coarse_times),
        ARENA_TEST(a_fitted_workload_keeps_rate_lengths_and_reuse_without_its_trace),
        ARENA_TEST(a_fit_recovers_the_burstiness_that_made_the_trace),
        ARENA_TEST(a_generated_file_replays_as_its_workload_does),
        ARENA_TEST(a_converted_sample_replays_as_the_original_does),
        ARENA_TEST(mooncake_to_mooncake_keeps_the_ids),
        ARENA_TEST(a_scenario_holds_its_workload_and_flags_win_over_it),
        ARENA_TEST(a_closed_loop_keeps_its_clients_running),
        ARENA_TEST(the_warm_up_fills_the_cache_and_stays_out_of_the_figures),
        ARENA_TEST(an_assumed_hit_rate_is_reached_in_the_engine_and_labelled),
        ARENA_TEST(a_file_of_lengths_needs_arrivals_to_run),
        ARENA_TEST(the_copy_of_a_trace_without_times_has_none),
        ARENA_TEST(options_that_cannot_apply_are_refused),
        ARENA_TEST(a_wrong_key_in_a_workload_is_named_before_what_it_leaves_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
