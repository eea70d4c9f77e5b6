/* The options for reading a trace, through the program. */
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define FIRST_COLUMNS "arrival_s,prompt_tokens,output_tokens"

static void each_option_changes_how_the_file_is_read(void **state)
{
    const struct {
        const char *file, *options, *key;
        double expected;
    } cases[] = {
        {FIRST_COLUMNS "\n0,1,1\n1500,1,1\n", "--time-unit ms", "duration_s", 1.5},
        {FIRST_COLUMNS "\n01/02/2024,1,1\n02/02/2024,1,1\n", "--date-order day-first", "duration_s",
         86400},
        {FIRST_COLUMNS "\n0,1,1\n\"1,500\",1,1\n", "--decimal-mark point", "duration_s", 1500},
        {FIRST_COLUMNS "\n0,1,1\nx,1,1\n2,1,1\n", "--skip-bad-rows", "requests", 2},
        {FIRST_COLUMNS ",zone\n0,1,1,a\n1,2,1,b\n2,4,1,c\n", "--where zone=a --where zone=c",
         "prompt_tokens.sum", 5},
        {FIRST_COLUMNS ",session\n0,10,5,a\n1,20,5,a\n", "--turns increments", "prompt_tokens.sum",
         45},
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
        temporary_file(*state, "trace.csv", FIRST_COLUMNS ",hash_ids\n0,200,1,1 2\n9,200,1,1 3\n");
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

#define ODD_HEADER "Id,Start Time (UTC),Chat,Tokens In,Tokens Out,HTTP Status,Took [ms]\n"
#define ODD_COLUMNS                                                                                \
    "--columns 'arrival_s=Start Time (UTC),prompt_tokens=Tokens In,output_tokens=Tokens Out,"      \
    "session=Chat,status=HTTP Status'"

static void an_unknown_header_gets_a_mapping_that_works_as_pasted(void **state)
{
    const char *path =
        temporary_file(*state, "log.csv", ODD_HEADER "a,2025-03-04 09:00:00,c,7,2,200,9\n");
    command_refused(*state, ODD_COLUMNS, "trace stats %s", path);
    const cJSON *stats = command_json(*state, "trace stats %s " ODD_COLUMNS, path);
    assert_near(json_number_at(stats, "prompt_tokens.sum", -1), 7, 0);
    command_refused(*state, "--columns 'arrival_s=NAME,", "trace stats %s",
                    temporary_file(*state, "quote.csv", "start';x,tokens in,tokens out\n0,1,1\n"));
}

static void a_time_column_of_unknown_name_is_pointed_to_columns(void **state)
{
    const char *path = temporary_file(*state, "log.csv", "at,prompt_tokens,output_tokens\n1,5,4\n");
    command_refused(*state, "--columns arrival_s=NAME",
                    "run --trace %s --kv-blocks 9 --step-time 1", path);
}

static void placeholders_are_absent_only_in_rows_that_say_they_failed(void **state)
{
    const char *path =
        temporary_file(*state, "log.csv",
                       ODD_HEADER "a,0,c,7,2,200,9\nb,1,d,NULL,N/A,500,-\nc,2,e,5,-1,429,NaN\n");
    const cJSON *stats =
        command_json(*state, "trace stats %s " ODD_COLUMNS " --columns 'latency=Took [ms]'", path);
    assert_near(json_number_at(stats, "replayed", -1), 1, 0);
    assert_near(json_number_at(stats, "failed", -1), 2, 0);
    command_refused(*state, "Tokens Out 'N/A' is not a number", "trace stats %s " ODD_COLUMNS,
                    temporary_file(*state, "served.csv", ODD_HEADER "a,0,c,7,N/A,200,9\n"));
}

/* Two requests end at 10 s, so the arrivals are as far apart as the longer one took. */
static void a_mapped_column_has_the_unit_that_is_its_last_word(void **state)
{
    const struct {
        const char *name;
        double took_s;
    } cases[] = {{"Duration ms", 0.005}, {"Took [MS]", 0.005}, {"tookMs", 0.005},
                 {"took-millis", 0.005}, {"Took (us)", 5e-6},  {"Took (seconds)", 5},
                 {"items", 5},           {"ITEMS", 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *rows = text_format(
            *state, "end_s,prompt_tokens,output_tokens,%s\n10,1,1,5\n10,1,1,0\n", cases[i].name);
        const cJSON *stats = command_json(*state, "trace stats %s --columns 'latency=%s'",
                                          temporary_file(*state, "log.csv", rows), cases[i].name);
        assert_near(json_number_at(stats, "duration_s", -1), cases[i].took_s, 1e-9);
    }
}

static void bad_input_exits_2_with_file_line_and_field(void **state)
{
    const char *path = temporary_file(*state, "trace.csv", FIRST_COLUMNS "\n0,1,1\n1,-5,1\n");
    command_refused(*state, "trace.csv: line 3: prompt_tokens '-5' is negative", "trace stats %s",
                    path);
    command_refused(*state, "cannot open", "trace stats %s.gone", path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_option_changes_how_the_file_is_read),
        ARENA_TEST(a_gzipped_pipe_replays_under_every_policy_at_its_own_hash_size),
        ARENA_TEST(an_unknown_header_gets_a_mapping_that_works_as_pasted),
        ARENA_TEST(a_time_column_of_unknown_name_is_pointed_to_columns),
        ARENA_TEST(placeholders_are_absent_only_in_rows_that_say_they_failed),
        ARENA_TEST(a_mapped_column_has_the_unit_that_is_its_last_word),
        ARENA_TEST(bad_input_exits_2_with_file_line_and_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
