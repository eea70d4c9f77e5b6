/* `kvsim run`: its table, its JSON and its file of requests. */
#include <math.h>
#include <string.h>

#include "scenarios/parse/files.h"
#include "sim/base/numbers.h"
#include "tests/support/command.h"

#define TOY "--kv-blocks 50 --step-time 1 --no-async-scheduling --policy lru"

/* With steps of 1 s: three tokens at 1, 2 and 3 s; 57 blocks, which never fit; one token. */
static const char *three_requests(Arena *arena)
{
    return temporary_file(arena, "t.csv", CSV_HEADER "0,20,3\n5,900,1\n10.25,16,1\n");
}

static const char *steady_requests(Arena *arena, int count, double gap_s, const char *lengths)
{
    Text trace = {.arena = arena};
    text_add(&trace, CSV_HEADER);
    for (int i = 0; i < count; i++) {
        text_add(&trace, "%.3f,%s\n", i * gap_s, lengths);
    }
    return temporary_file(arena, "steady.csv", trace.bytes);
}

static void the_result_has_the_worked_figures(void **state)
{
    const cJSON *result = command_json(*state, "run --trace %s " TOY, three_requests(*state));
    assert_near(figure_at(result, "schema"), 1, 0);
    assert_string_equal(json_string_at(result, "command", ""), "run");
    assert_non_null(json_string_at(result, "trace.checksum", NULL));
    assert_string_equal(json_string_at(result, "setup.step_time.source", ""), "constant");
    static const struct {
        const char *path;
        double value;
    } figures[] = {{"kv_blocks", 50},
                   {"duration_s", 11.25},
                   {"requests.offered", 3},
                   {"requests.completed", 2},
                   {"requests.rejected", 1},
                   {"statuses.exceeds_pool", 1},
                   {"block_utilization.peak", 2 / 50.0},
                   {"block_utilization.mean", (2 * 3 + 1) / (50 * 11.25)},
                   {"ttft_s.p95", 1},
                   {"latency_s.p50", 2},
                   {"latency_s.max", 3},
                   {"output_tokens_per_s", 4 / 11.25},
                   {"gpu_busy", 4 / 11.25},
                   {"preemptions", 0}};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        assert_near(figure_at(first_run(result), figures[i].path), figures[i].value, 1e-9);
    }
}

static void requests_are_written_as_they_end(void **state)
{
    const Ran ran = command_run(*state, "run --trace %s " TOY " --policy lru,fifo --requests -",
                                three_requests(*state));
    assert_contains(ran.out, "policy,id,arrival_s,scheduled_s,first_token_s,finish_s,prompt_tokens,"
                             "output_tokens,cached_tokens,preemptions,replica,status");
    assert_contains(ran.out, "\nlru,0,0,0,1,3,20,3,0,0,0,completed,0,0,0\nlru,1,5,,,");
    assert_contains(ran.out, ",exceeds_pool,0,0,0\nlru,2,10.25,10.25,11.25,11.25,16,1,0,0,0,"
                             "completed,0,0,0\nfifo,0,");
    assert_null(strstr(ran.out, "Completed"));
}

static void the_table_says_what_was_simulated(void **state)
{
    const Ran ran = command_run(*state,
                                "run --trace %s --model llama-3.1-8b --gpu h100-sxm "
                                "--kv-blocks 512 --policy lru,fifo",
                                three_requests(*state));
    static const char *const parts[] = {"3 from t.csv",
                                        "llama-3.1-8b on 1 x h100-sxm",
                                        "512 blocks of 16 tokens: 1.00 GiB, 8,192 tokens",
                                        "datasheet",
                                        "lru        fifo\n",
                                        "n/a",
                                        "no prefix identity",
                                        "nothing",
                                        "Tail from"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_contains(ran.out, parts[i]);
    }
    assert_null(strchr(ran.out, '\x1b'));
    assert_null(strstr(ran.out, "Warning"));
}

static void an_overload_is_named_with_its_cause(void **state)
{
    const char *trace = steady_requests(*state, 300, 1, "150,5");
    static const char *const cases[][2] = {
        {"--kv-blocks 20", "Limited by  KV blocks"},
        {"--kv-blocks 500 --max-num-seqs 2", "Limited by  max_num_seqs"},
        {"--kv-blocks 500 --max-num-batched-tokens 64", "Limited by  the token budget"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Ran ran = command_run(*state, "run --trace %s " TOY " %s", trace, cases[i][0]);
        assert_int_equal(ran.status, 0);
        assert_contains(ran.out, cases[i][1]);
        assert_contains(ran.out, "Tail from   queueing");
        assert_contains(ran.out, "more than the fleet can serve");
        assert_contains(ran.err, "more than the fleet can serve");
    }
    assert_string_equal(command_run(*state, "run --trace %s " TOY " --quiet", trace).err, "");
}

static void the_json_is_whole_when_all_is_rejected(void **state)
{
    const char *trace = steady_requests(*state, 3, 1, "900,1");
    const cJSON *run = first_run(command_json(*state, "run --trace %s " TOY, trace));
    assert_near(figure_at(run, "requests.rejected"), 3, 0);
    assert_near(figure_at(run, "output_tokens_per_s"), 0, 0);
    assert_true(cJSON_IsNull(json_at(run, "ttft_s.p95")));
    assert_string_equal(json_string_at(run, "limited_by", ""), "kv_blocks");
    assert_contains(command_run(*state, "run --trace %s " TOY, trace).out, "could never fit");
}

static void goodput_counts_requests_within_the_objective(void **state)
{
    const char *line = text_format(
        *state, "run --trace %s " TOY " --slo 'latency_s.max<=2' --slo 'ttft_s.p95<=1000ms'",
        three_requests(*state));
    const cJSON *run = first_run(command_json(*state, "%s", line));
    assert_near(figure_at(run, "goodput_per_s"), 1 / 11.25, 1e-9);
    assert_true(cJSON_IsFalse(json_at(item_at(run, "slo", 0), "met")));
    assert_true(cJSON_IsTrue(json_at(item_at(run, "slo", 1), "met")));
    assert_contains(command_run(*state, "%s", line).out, "missed");
}

static void priority_classes_get_their_own_rows(void **state)
{
    const Ran ran = command_run_with_input(
        *state, "arrival_s,prompt_tokens,output_tokens,priority\n0,5,1,0\n1,5,1,7\n",
        "run --trace - " TOY);
    assert_contains(ran.out, "from standard input");
    assert_contains(ran.out, "Priority 7: TTFT");
}

static void a_budget_beside_a_set_pool_is_warned_of(void **state)
{
    static const char *const cases[][2] = {
        {"--kv-blocks 99 --gpu-memory-utilization 0.5",
         "--kv-blocks sets the pool, so --gpu-memory-utilization has no effect"},
        {"--num-gpu-blocks-override 99 --no-reserve-cudagraph-memory",
         "--num-gpu-blocks-override sets the pool, so --reserve-cudagraph-memory has no effect"},
        {"--kv-cache-memory-bytes 1GiB --engine vllm-0.19 --gpu-memory-utilization 0.92",
         "--kv-cache-memory-bytes sets the pool, so --gpu-memory-utilization has no effect"},
        {"--kv-blocks 99 --engine vllm-0.19 --gpu-memory-utilization 0.9", NULL},
        {"--gpu-memory-utilization 0.5", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Ran ran = command_run(*state, "run --trace %s --model llama-3.1-8b --gpu h100-sxm %s",
                                    three_requests(*state), cases[i][0]);
        assert_int_equal(ran.status, 0);
        if (cases[i][1] != NULL) {
            assert_contains(ran.err, cases[i][1]);
        } else {
            assert_null(strstr(ran.err, "sets the pool"));
        }
    }
}

static void the_config_reproduces_the_result_from_anywhere(void **state)
{
    static const char *const lines[] = {
        TOY " --engine vllm-0.19",
        TOY " --engine vllm-0.19 --gpu-memory-utilization 0.92",
        TOY,
        "--model llama-3.1-8b --gpu h100-sxm --gpu-memory-utilization 33.3% --seed 4",
        "--model llama-3.1-8b --gpu rtx-4090 --engine vllm-v0 --max-model-len 4k "
        "--preemption-mode swap --swap-space 2",
        "--gpu h200 --vllm-args 'vllm serve llama-3.1-8b --port 80 --max-model-len auto'"};
    const char *folder = path_folder(*state, three_requests(*state));
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const Ran first = command_shell(*state, "cd %s && \"$KVSIM\" run --trace t.csv %s --json",
                                        folder, lines[i]);
        assert_non_null(first.json);
        const char *config = json_print(*state, json_at(first.json, "config"), true);
        const Ran again =
            command_run(*state, "run %s --json --jobs 3", temporary_file(*state, "c.json", config));
        assert_string_equal(again.out, first.out);
    }
}

static void flags_win_over_a_vllm_line_which_wins_over_the_file(void **state)
{
    const char *file = temporary_file(
        *state, "s.json",
        "{\"block_size\": 4, \"max_num_seqs\": 4, \"seed\": 4, \"slo\": [\"ttft_s.p50<=1\"],"
        " \"kv_blocks\": 50, \"step_time\": \"5ms\", \"policy\": \"lru\"}");
    const cJSON *result = command_json(*state,
                                       "run --block_size=32 %s --trace %s --slo 'ttft_s.max<=9' "
                                       "--vllm-args '--block-size 8 --max-num-seqs 8'",
                                       file, three_requests(*state));
    assert_near(figure_at(result, "config.block_size"), 32, 0);
    assert_near(figure_at(result, "config.max_num_seqs"), 8, 0);
    assert_near(figure_at(result, "config.seed"), 4, 0);
    assert_string_equal(json_print(*state, json_at(result, "config.slo"), false),
                        "[\"ttft_s.max<=9\"]");
}

static void flags_of_vllm_can_be_pasted_among_the_options(void **state)
{
    const Ran ran =
        command_run(*state,
                    "run --trace %s --served-model-name a b --api-key hunter2 --enforce_eager -dp "
                    "2 --kv-cache-memory=1G "
                    "--no-enable-log-requests --enable-lora --speculative-config "
                    "'{\"num_speculative_tokens\": 3}' --json " TOY " --async-scheduling",
                    three_requests(*state));
    assert_int_equal(ran.status, 0);
    assert_near(figure_at(ran.json, "config.data_parallel_size"), 2, 0);
    assert_near(figure_at(ran.json, "config.kv_cache_memory_bytes"), 1 << 30, 0);
    assert_near(figure_at(ran.json, "config.max_loras"), 1, 0);
    assert_near(figure_at(ran.json, "config.num_speculative_tokens"), 3, 0);
    assert_contains(ran.err, "simulation: --served-model-name, --api-key, --enable-log-requests.");
    assert_contains(ran.err, "--enforce-eager has no effect");
    assert_null(strstr(ran.err, "hunter2"));
}

static void a_bad_policy_is_found_before_the_trace_is_read(void **state)
{
    command_refused(*state, "fifo", "run --trace absent.csv " TOY " --policy fifi");
    command_refused(*state, "twice", "run --trace absent.csv " TOY " --policy lru,lru");
}

/* Popular rubrics are old, so fifo drops them; one-off chats are new, so lru keeps them. */
static void the_demo_sets_the_policies_apart(void **state)
{
    const cJSON *lru = first_run(command_json(*state, "run scenarios/examples/demo.json"));
    const cJSON *fifo = lru->next;
    const cJSON *predictive = fifo->next;
    const double lru_hit_rate = figure_at(lru, "prefix_hit_rate");
    assert_true(figure_at(fifo, "prefix_hit_rate") < lru_hit_rate - 0.01);
    assert_true(figure_at(predictive, "prefix_hit_rate") > lru_hit_rate + 0.01);
    assert_true(figure_at(lru, "preemptions") > 0);
    assert_true(cJSON_IsFalse(json_at(lru, "overloaded")));
}

static void a_straggler_does_not_hide_an_overload(void **state)
{
    const char *rows = read_whole_file(*state, steady_requests(*state, 300, 1, "150,5"));
    const char *study = "run " TOY " --kv-blocks 20 --trace";
    Text trace = {.arena = *state};
    text_add(&trace, "%s86400,150,5\n", rows);
    const cJSON *run = first_run(
        command_json(*state, "%s %s", study, temporary_file(*state, "one.csv", trace.bytes)));
    assert_true(cJSON_IsTrue(json_at(run, "overloaded")));
    /* Two at a time for 5 s each serve one in 2.5 s, and one arrives every second. */
    assert_near(json_number_at(run, "queue_growth", NAN), 1.5, 0.01);

    for (int i = 1; i < 30; i++) {
        text_add(&trace, "%d,150,5\n", 86400 + 10 * i);
    }
    run = first_run(
        command_json(*state, "%s %s", study, temporary_file(*state, "many.csv", trace.bytes)));
    assert_true(cJSON_IsTrue(json_at(run, "overloaded")));

    /* Where lighter traffic goes on instead, the queue drains within it. */
    trace = (Text){.arena = *state};
    text_add(&trace, "%s", rows);
    for (int i = 0; i < 100; i++) {
        text_add(&trace, "%d,150,5\n", 300 + 10 * i);
    }
    run = first_run(
        command_json(*state, "%s %s", study, temporary_file(*state, "light.csv", trace.bytes)));
    assert_true(cJSON_IsFalse(json_at(run, "overloaded")));
}

static void a_length_limit_that_changes_requests_gets_a_warning(void **state)
{
    const char *trace = temporary_file(*state, "t.csv",
                                       "arrival_s,prompt_tokens,output_tokens,max_tokens\n"
                                       "0,20,10,\n0,20,11,\n0,20,50,40\n0,30,1,\n0,20,50,10\n");
    const char *const policies[] = {"lru,fifo", "belady"}; /* the second reads the trace twice */
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        const Ran ran = command_run(*state, "run --trace %s " TOY " --max-model-len 30 --policy %s",
                                    trace, policies[i]);
        assert_contains(ran.err, "rejects 1 prompt and cuts 2 outputs short");
        assert_contains(ran.err, "max_tokens cut 1 output short");
    }
    const Ran whole = command_run(*state, "run --trace %s " TOY, three_requests(*state));
    assert_string_equal(whole.err, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_result_has_the_worked_figures),
        ARENA_TEST(requests_are_written_as_they_end),
        ARENA_TEST(the_table_says_what_was_simulated),
        ARENA_TEST(an_overload_is_named_with_its_cause),
        ARENA_TEST(the_json_is_whole_when_all_is_rejected),
        ARENA_TEST(goodput_counts_requests_within_the_objective),
        ARENA_TEST(priority_classes_get_their_own_rows),
        ARENA_TEST(a_budget_beside_a_set_pool_is_warned_of),
        ARENA_TEST(the_config_reproduces_the_result_from_anywhere),
        ARENA_TEST(flags_win_over_a_vllm_line_which_wins_over_the_file),
        ARENA_TEST(flags_of_vllm_can_be_pasted_among_the_options),
        ARENA_TEST(the_demo_sets_the_policies_apart),
        ARENA_TEST(a_bad_policy_is_found_before_the_trace_is_read),
        ARENA_TEST(a_straggler_does_not_hide_an_overload),
        ARENA_TEST(a_length_limit_that_changes_requests_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
