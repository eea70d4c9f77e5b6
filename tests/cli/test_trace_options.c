/* The options for reading a trace, through the program. */
#include "sim/base/numbers.h"
#include "tests/support/command.h"

#define HEADER "arrival_s,prompt_tokens,output_tokens"

static void each_option_changes_how_the_file_is_read(void **state)
{
    const struct {
        const char *file, *options, *key;
        double expected;
    } cases[] = {
        {HEADER "\n0,1,1\n1500,1,1\n", "--time-unit ms", "duration_s", 1.5},
        {HEADER "\n01/02/2024,1,1\n02/02/2024,1,1\n", "--date-order day-first", "duration_s",
         86400},
        {HEADER "\n0,1,1\n\"1,500\",1,1\n", "--decimal-mark point", "duration_s", 1500},
        {HEADER "\n0,1,1\nx,1,1\n2,1,1\n", "--skip-bad-rows", "requests", 2},
        {HEADER ",zone\n0,1,1,a\n1,2,1,b\n2,4,1,c\n", "--where zone=a --where zone=c",
         "prompt_tokens.sum", 5},
        {HEADER ",session\n0,10,5,a\n1,20,5,a\n", "--turns increments", "prompt_tokens.sum", 45},
        {"t,a,b\n0,7,1\n", "--columns arrival_s=t,prompt_tokens=a --columns output_tokens=b",
         "prompt_tokens.sum", 7},
        {"timestamp,input_length,output_length\n0,1,1\n2,1,1\n", "--trace-format bailian",
         "duration_s", 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = temporary_file(*state, "trace.csv", cases[i].file);
        const cJSON *stats = command_json(*state, "trace stats %s %s", path, cases[i].options);
        assert_near(json_number_at(stats, cases[i].key, -1), cases[i].expected, 1e-9);
    }
}

static void a_gzipped_pipe_replays_under_every_policy_at_its_own_hash_size(void **state)
{
    const char *path =
        temporary_file(*state, "trace.csv", HEADER ",hash_ids\n0,200,1,1 2\n9,200,1,1 3\n");
    const Ran ran = command_shell(*state,
                                  "gzip -c %s | \"$KVSIM\" run --trace - --hash-block-size 96 "
                                  "--kv-blocks 100 --step-time 1 --policy lru,fifo --json",
                                  path);
    assert_int_equal(ran.status, 0);
    const cJSON *runs = json_at(ran.json, "runs");
    assert_int_equal(cJSON_GetArraySize(runs), 2);
    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, runs) {
        assert_near(json_number_at(run, "prefix_hit_rate", -1), 96.0 / 400, 1e-12);
    }
}

static void bad_input_exits_2_with_file_line_and_field(void **state)
{
    const char *path = temporary_file(*state, "trace.csv", HEADER "\n0,1,1\n1,-5,1\n");
    command_refused(*state, "trace.csv: line 3: prompt_tokens '-5' is negative", "trace stats %s",
                    path);
    command_refused(*state, "cannot open", "trace stats %s.gone", path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_option_changes_how_the_file_is_read),
        ARENA_TEST(a_gzipped_pipe_replays_under_every_policy_at_its_own_hash_size),
        ARENA_TEST(bad_input_exits_2_with_file_line_and_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
