/* Files as people save them, and files that are wrong. */
#define ZLIB_CONST
#include <string.h>
#include <zlib.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/trace_testing.h"

#define CLEAN CSV_HEADER "0.5,1200,3\n2,20,4\n"
#define CLEAN_OUTLINE "0.5:1200+3 2:20+4"
#define AZURE "TIMESTAMP,ContextTokens,GeneratedTokens\n"

static void every_way_of_saving_gives_the_same_requests(void **state)
{
    const char *const files[] = {
        "\xef\xbb\xbf" CLEAN,
        "arrival_s,prompt_tokens,output_tokens\r\n0.5,1200,3\r\n2,20,4",
        "arrival_s,prompt_tokens,output_tokens\r0.5,1200,3\r2,20,4\r",
        "sep=;\narrival_s;prompt_tokens;output_tokens\n0,5;1.200;3\n2;20;4\n;;\n",
        "\tarrival_s\tprompt_tokens\toutput_tokens\n0\t0.5\t1200\t3\n1\t2\t20\t4\n",
        "'arrival_s','prompt_tokens','output_tokens'\n'0.5','1,200','3'\n'2','20','4'\n",
        " Arrival S , PROMPT_TOKENS , Output Tokens ,\n 0.5 , 1.2e3 , 3.0 ,\n2, 20, 4,\n",
        "output_tokens,note,prompt_tokens,arrival_s\n3,'a,''b''\nc',1200,0.5\n4,5' disk,20,2\n",
        "[Export] of May, by 'ops\n\n" CSV_HEADER "\n0.5,1200,3\n   \n2,20,4\n\n",
        "# " CLEAN,
        "arrival_s\302\240,prompt\302\240tokens,output_tokens\n0.5,1200,3\n2,20,4\n",
        "Sorted by,prompt_tokens\nUnit,s\n" CLEAN,
        "```csv\n" CLEAN "```\n",
        CSV_HEADER "2,20,4\n\xef\xbb\xbf" CSV_HEADER "0.5,1200,3\n",
        "{'arrival_s':0.5,'prompt_tokens':1200,'output_tokens':3}\r\n\r\n"
        "{'output_tokens':'4','x':[{'arrival_s':9}],'prompt_tokens':2e1,'arrival_s':'2'}",
        "// rows\n[\n {\n  'arrival_s': 0.5,\n  'prompt_tokens': 1200,\n  'output_tokens': 3,\n "
        "},\n"
        " {'arrival_s': 2, 'prompt_tokens': 20, 'output_tokens': 4, 'session': null},\n]\n",
    };
    const uint64_t checksum = trace_of_text(*state, CLEAN, NO_OPTIONS).facts->checksum;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const Loaded loaded = trace_of_text(*state, files[i], NO_OPTIONS);
        assert_string_equal(trace_outline(*state, &loaded), CLEAN_OUTLINE);
        assert_int_equal(loaded.facts->checksum, checksum);
    }
    assert_int_not_equal(
        trace_of_text(*state, CSV_HEADER "0.5,1200,3\n2,20,5\n", NO_OPTIONS).facts->checksum,
        checksum);
}

static void utf16_is_read_in_either_order_with_or_without_its_mark(void **state)
{
    for (int form = 0; form < 4; form++) {
        const int high = form % 2;
        unsigned char bytes[2 * sizeof CLEAN] = {0};
        bytes[high] = 0xfe;
        bytes[1 - high] = 0xff;
        for (size_t i = 1; i < sizeof CLEAN; i++) {
            bytes[2 * i + 1 - high] = (unsigned char)CLEAN[i - 1];
        }
        const size_t skipped = form < 2 ? 0 : 2;
        const Loaded loaded = trace_of_bytes(*state, bytes + skipped, sizeof bytes - skipped);
        assert_string_equal(trace_outline(*state, &loaded), CLEAN_OUTLINE);
    }
}

static void add_gzip_member(Text *file, const char *text)
{
    unsigned char packed[256];
    z_stream gzip = {.next_in = (const Bytef *)text,
                     .avail_in = (uInt)strlen(text),
                     .next_out = packed,
                     .avail_out = sizeof packed};
    assert_int_equal(deflateInit2(&gzip, 6, Z_DEFLATED, 15 + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&gzip, Z_FINISH), Z_STREAM_END);
    text_add_bytes(file, (const char *)packed, gzip.total_out);
    deflateEnd(&gzip);
}

static void gzip_members_join_and_any_cut_is_refused(void **state)
{
    Text file = {.arena = *state};
    add_gzip_member(&file, CSV_HEADER "0.5,12");
    const size_t first_bytes = file.length;
    add_gzip_member(&file, "00,3\n2,20,4\n");
    const Loaded loaded = trace_of_bytes(*state, file.bytes, file.length);
    assert_string_equal(trace_outline(*state, &loaded), CLEAN_OUTLINE);

    Trace *trace = NULL;
    KvsimError error;
    const TraceOptions lenient = {.skip_bad_rows = true};
    for (size_t length = 2; length < file.length; length++) {
        if (length != first_bytes) {
            assert_false(
                trace_load_bytes(*state, "t", file.bytes, length, &lenient, &trace, &error));
            assert_contains(error.message, "t: line ");
            assert_contains(error.message, "gzip data is cut off");
        }
    }
    file.bytes[file.length - 6] ^= 1;
    assert_false(trace_load_bytes(*state, "t", file.bytes, file.length, &lenient, &trace, &error));
    assert_contains(error.message, "damaged");
}

static void epochs_in_any_unit_start_from_the_first_arrival(void **state)
{
    const char *const times[][2] = {{"1768918269", "1768918270.5"},
                                    {"1768918269000", "1768918270500"},
                                    {"1768918269000000", "1768918270500000"},
                                    {"1768918269000000001", "1768918270500000001"},
                                    {"2026-01-20T14:11:09Z", "2026-01-20 15:11:10.5+01:00"}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_reads(*state,
                     text_format(*state, CSV_HEADER "%s,2,2\n%s,1,1\n", times[i][1], times[i][0]),
                     NO_OPTIONS, "0:1+1 1.5:2+2");
    }
    assert_reads(*state, CSV_HEADER "1768918269000000001,1,1\n1768918269000000002,2,2\n",
                 NO_OPTIONS, "0:1+1 1e-09:2+2");
    assert_reads(*state, CSV_HEADER "500,1,1\n", OPTIONS(.time_unit_ns = 1000000), "0.5:1+1");
}

static void day_and_month_are_settled_by_any_row_or_else_asked_for(void **state)
{
    const char *open = AZURE "01/02/2024 00:00,1,1\n02/02/2024 00:00,2,2\n";
    const char *message = trace_refusal(*state, open, NO_OPTIONS);
    assert_contains(message, "t: line 2: TIMESTAMP '01/02/2024 00:00' is ambiguous");
    assert_contains(message, "--date-order");
    assert_reads(*state, open, OPTIONS(.date_order = TRACE_DATES_DAY_FIRST), "0:1+1 86400:2+2");
    assert_reads(*state, open, OPTIONS(.date_order = TRACE_DATES_MONTH_FIRST), "0:1+1 2678400:2+2");
    assert_reads(*state, text_format(*state, "%s13/02/2024,3,3\n", open), NO_OPTIONS,
                 "0:1+1 86400:2+2 1036800:3+3");
    assert_contains(trace_refusal(*state, AZURE "13/02/2024,1,1\n02/14/2024,1,1\n", NO_OPTIONS),
                    "line 3: TIMESTAMP '02/14/2024' is no date with the day first");
    assert_contains(trace_refusal(*state, AZURE "45424.5,1,1\n", NO_OPTIONS), "serial date");
    assert_reads(*state, AZURE "45424.5,1,1\n45424.75,2,2\n",
                 OPTIONS(.time_unit_ns = 86400 * NS_PER_S), "0:1+1 21600:2+2");
}

static void a_guessed_decimal_mark_that_proves_wrong_is_refused(void **state)
{
    const char *file = "arrival_s;prompt_tokens;output_tokens\n1.234;1;1\n1.240,5;2;2\n";
    assert_contains(trace_refusal(*state, file, NO_OPTIONS), "give --decimal-mark comma");
    assert_reads(*state, file, OPTIONS(.decimal_mark = ','), "1234:1+1 1240.5:2+2");
    assert_contains(trace_refusal(*state, CSV_HEADER "1,1,1\n'2,500',1,1\n", NO_OPTIONS),
                    "line 3: a number such as 1,234 is ambiguous");
}

static void rows_are_sorted_stably_and_keep_their_numbers(void **state)
{
    const Loaded loaded =
        trace_of_text(*state, CSV_HEADER "2,1,1\n1,2,0\nx,3,1\n1,4,1\n2,5,1\n1,6,1\n",
                      OPTIONS(.skip_bad_rows = true));
    assert_string_equal(trace_outline(*state, &loaded), "1:4+1 1:6+1 2:1+1 2:5+1");
    assert_int_equal(loaded.requests.items[0].id, 3);
    assert_int_equal(loaded.facts->out_of_order, 2);
    assert_int_equal(loaded.facts->tied_arrivals, 3);
    assert_int_equal(loaded.facts->time_step_ns, NS_PER_S);
}

static void bad_input_is_named_by_file_line_and_field(void **state)
{
    const char *const cases[][2] = {
        {"", "t: line 1: the file is empty"},
        {CSV_HEADER, "t: line 1: the file ends without a request"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"},
        {CLEAN "3,-5,1\n", "t: line 4: prompt_tokens '-5' is negative"},
        {CLEAN "3,5,NaN\n", "t: line 4: output_tokens 'NaN' is not a number"},
        {CLEAN "3,5.5,1\n", "line 4: prompt_tokens '5.5' is not a whole number"},
        {CLEAN "3,100000001,1\n", "line 4: prompt_tokens '100000001' is outside the limits"},
        {CLEAN "-3,5,1\n", "line 4: arrival_s '-3' is negative"},
        {CLEAN "1e30,5,1\n", "line 4: arrival_s '1e30' is too large"},
        {CLEAN "2024-05-13 13:05 IST,5,1\n", "ends in a time zone that is unknown or ambiguous"},
        {CLEAN ",5,1\n", "line 4: arrival_s is missing"},
        {CLEAN "3,5\n", "line 4: output_tokens is missing"},
        {CLEAN "3,5,5,1\n", "line 4: it has more cells than the header"},
        {"id," CSV_HEADER "7,1,2,3\nTotal,1,2,3\n", "line 3: this is a row of totals"},
        {CLEAN "3,'5,1\n", "line 4: a quote is never closed"},
        {"arrival_s,prompt_tokens\n1,2\n", "line 1: there is no column output_tokens"},
        {"arrival_s,prompt_tokens,output_tokens,arrival_s\n", "columns 1 and 4 are both named"},
        {"ts,n_in,n_out\n1,2,3\n", "(it has ts, n_in, n_out); name them with --columns"},
        {"Export,ops\nts,n_in,n_out\n\n1,2,3\n", "line 2: no known format has this header"},
        {"alice,hello\nbob,goodbye\n", "(no column names were found)"},
        {"{'experiments':[]}", "tokenizer"},
        {"{'arrival_s':1,'prompt_tokens':1,'output_tokens':1}\n{'arrival_s':1,\n{}",
         "line 2: not valid JSON: it is cut off"},
        {"[{'arrival_s':1,'prompt_tokens':1,'output_tokens':1},\n", "array is cut off"},
        {"[{\n'arrival_s':1,\n'prompt_tokens':NaN,'output_tokens':1}]",
         "line 3: prompt_tokens 'NaN'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(trace_refusal(*state, cases[i][0], NO_OPTIONS), cases[i][1]);
    }
    Text nested = {.arena = *state};
    for (int i = 0; i < 129; i++) {
        text_add(&nested, "{'a':");
    }
    assert_contains(trace_refusal(*state, nested.bytes, NO_OPTIONS),
                    "deeper than the limit of 128");
}

static void messages_never_show_a_row_or_a_long_word(void **state)
{
    const char *const files[] = {
        "arrival_s,prompt_tokens,output_tokens\n3,sk-SECRETabcdef0123,1\n",
        "1.5,sk-SECRET,20,4\n",
        "alice,sk-SECRET,hello there\n",
        "alice;sk-SECRET;hello there\nbob;sk-SECRET;2 questions\n",
        "alice,sk-SECRET,none\nbob,sk-SECRET,none\neve,sk-SECRET,20\n",
        "bob,sk-SECRET,20\nalice,sk-SECRET,none\neve,sk-SECRET,20\n",
        "{'arrival_s':1,'key':'sk-SECRET','prompt_tokens':{'a':'SECRET'},'output_tokens':1}",
        "{'key':'sk-SECRET' 'a':1}",
        "{'key':'sk-SECRET'}",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_null(strstr(trace_refusal(*state, files[i], NO_OPTIONS), "SECRET"));
    }
    assert_contains(trace_refusal(*state, CLEAN "3,\033[2J\xff,1\n", NO_OPTIONS), "'?[2J?'");
}

static void a_usage_row_with_a_null_output_has_failed(void **state)
{
    const char *json = "{'created':1,'usage':{'prompt_tokens':5,'completion_tokens':6}}\n"
                       "{'created':2,'usage':{'prompt_tokens':7,'completion_tokens':null}}\n"
                       "{'created':3,'usage':null}\n";
    const char *csv = "timestamp,prompt_tokens,completion_tokens\n1,5,6\n2,7,\n3,,\n";
    const char *const files[][2] = {{json, "{'created':4,'usage':{'prompt_tokens':7}}\n"},
                                    {csv, "4,7\n"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const Loaded loaded = trace_of_text(*state, files[i][0], NO_OPTIONS);
        assert_string_equal(trace_outline(*state, &loaded), "1:5+6");
        assert_int_equal(loaded.facts->requests, 3);
        assert_int_equal(loaded.facts->failed, 2);
        const char *cut_short = text_format(*state, "%s%s", files[i][0], files[i][1]);
        assert_contains(trace_refusal(*state, cut_short, NO_OPTIONS), "is missing or empty");
    }
}

static void bad_rows_can_be_skipped_and_are_counted(void **state)
{
    const Loaded loaded = trace_of_text(*state,
                                        "{'arrival_s':0,'prompt_tokens':\n"
                                        "{'arrival_s':1,'prompt_tokens':1,'output_tokens':1}\n"
                                        "INFO restarting\n"
                                        "{'arrival_s':2,'prompt_tokens':-1,'output_tokens':1}\n"
                                        "{'arrival_s':3,'prompt_tokens':3,'output_tokens':3}\n"
                                        "{'arrival_s':4,'prom",
                                        OPTIONS(.skip_bad_rows = true));
    assert_string_equal(trace_outline(*state, &loaded), "1:1+1 3:3+3");
    assert_int_equal(loaded.requests.items[1].id, 4);
    assert_contains(loaded.warnings,
                    "4 bad rows were skipped. The first: t: line 1: not valid JSON");
}

static void columns_map_any_file_and_can_derive_the_arrival(void **state)
{
    const char *log =
        "{'done':10,'took_ms':2500,'usage':{'input':5,'output':6},'priority':'high'}\n"
        "{'done':9,'took_ms':500,'usage':{'input':7,'output':8}}\n";
    const char *lengths = "prompt_tokens=usage.input,output_tokens=usage.output,priority=";
    const char *ends = text_format(*state, "%s,end_s=done,observed_latency_s=took_ms", lengths);
    assert_reads(*state, log, OPTIONS(.columns = ends), "7.5:5+6 8.5:7+8");
    const char *starts = text_format(*state, "%s,arrival_ms=done", lengths);
    assert_reads(*state, log, OPTIONS(.columns = starts), "0.009:7+8 0.01:5+6");
    assert_contains(trace_refusal(*state, log, OPTIONS(.columns = "promt_tokens=x")),
                    "did you mean prompt_tokens");
    const char *misspelt = text_format(*state, "%s,arrival_s=dne", lengths);
    assert_contains(trace_refusal(*state, log, OPTIONS(.columns = misspelt)),
                    "no row has a value for dne");
    assert_reads(
        *state, "t;a;b\n1500;2;3\n",
        OPTIONS(.columns = "arrival_s=t,prompt_tokens=a,output_tokens=b", .time_unit_ns = 1000000),
        "1.5:2+3");
}

static void where_selects_among_mixed_models(void **state)
{
    const char *file = "arrival_s,prompt_tokens,output_tokens,model,zone\n1,1,1,a,x\n2,2,2,b,x\n"
                       "3,3,3,c,x\n4,4,4,A,y\n";
    assert_contains(trace_of_text(*state, file, NO_OPTIONS).warnings,
                    "3 models (a: 2, b: 1, c: 1)");
    const char *const where[] = {"model=a", "zone=x", "model=c", "zone=z", "colour=red"};
    assert_string_equal(
        trace_of_text(*state, file, OPTIONS(.where = where, .where_count = 1)).warnings, "");
    assert_reads(*state, file, OPTIONS(.where = where, .where_count = 3), "1:1+1 3:3+3");
    assert_contains(trace_refusal(*state, file, OPTIONS(.where = where + 3, .where_count = 1)),
                    "keeps none");
    assert_contains(trace_refusal(*state, file, OPTIONS(.where = where + 4, .where_count = 1)),
                    "no column colour");
}

/* Scattered 64-bit ids do not pack, so these rows outgrow memory. One line is several MB long. */
static void a_large_unsorted_trace_replays_whole_from_two_cursors(void **state)
{
    const int rows = 400;
    Text file = {.arena = *state};
    for (int row = 0; row < rows; row++) {
        const int ids = row == 7 ? 200000 : 700;
        text_add(&file,
                 "{\"arrival_s\":%d,\"prompt_tokens\":%d,\"output_tokens\":1,"
                 "\"hash_block_size\":1,\"hash_ids\":[%d",
                 rows - row, ids, row);
        for (int i = 1; i < ids; i++) {
            const char *id = i % 2 == 0 ? ",1000000000000000000" : ",9000000000000000000";
            text_add_bytes(&file, id, strlen(id));
        }
        text_add(&file, "]}\n");
    }
    const Loaded loaded = trace_of_bytes(*state, file.bytes, file.length);
    const KvsimSource source = trace_source(*state, loaded.trace);
    KvsimRequest request;
    KvsimError error;
    for (int i = 0; i < 2 * rows; i++) {
        assert_true(i != rows || source.rewind(source.context, &error));
        assert_int_equal(source.next(source.context, &request, &error), KVSIM_NEXT_REQUEST);
        assert_int_equal(request.segments[0].id, rows - 1 - i % rows);
        assert_int_equal(request.segment_count, request.prompt_tokens);
        assert_int_equal(request.segments[request.segment_count - 1].id,
                         UINT64_C(9000000000000000000));
    }
    assert_int_equal(source.next(source.context, &request, &error), KVSIM_NEXT_END);
}

static void a_word_for_null_is_an_empty_cell(void **state)
{
    const char *const words[] = {"NULL", "None", "N/A", "NA", "-", "\\N", "nan", "-1"};
    const char *header =
        "arrival_s,prompt_tokens,output_tokens,session,adapter,prefix_id,replica\n";
    const uint64_t checksum = trace_of_text(*state, CLEAN, NO_OPTIONS).facts->checksum;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *cells =
            text_format(*state, "%s,%s,%s,%s", words[i], words[i], words[i], words[i]);
        const char *file =
            text_format(*state, "%s0.5,1200,3,%s\n2,20,4,%s\n", header, cells, cells);
        assert_int_equal(trace_of_text(*state, file, NO_OPTIONS).facts->checksum, checksum);
    }
    const char *times = "arrival_s,prompt_tokens,output_tokens,observed_ttft_s,priority,error\n";
    const Loaded loaded =
        trace_of_text(*state, text_format(*state, "%s0,1,1,NULL,-1,NULL\n", times), NO_OPTIONS);
    assert_false(loaded.requests.items[0].has_observed);
    assert_int_equal(loaded.requests.items[0].priority, -1);
    assert_contains(trace_refusal(*state, text_format(*state, "%s0,1,1,NaN\n", times), NO_OPTIONS),
                    "observed_ttft_s 'NaN' is not a number");
    assert_contains(
        trace_refusal(*state, text_format(*state, "%s0,1,NULL,,,NULL\n", times), NO_OPTIONS),
        "output_tokens 'NULL' is not a number");
}

static void an_http_error_may_have_more_after_its_code(void **state)
{
    const char *file = "arrival_s,prompt_tokens,output_tokens,status\n0,1,1,200.0\n1,,,500.0\n"
                       "2,,,503 Service Unavailable\n";
    assert_int_equal(trace_of_text(*state, file, NO_OPTIONS).facts->failed, 2);
    assert_contains(trace_refusal(*state, text_format(*state, "%s3,,,200 OK\n", file), NO_OPTIONS),
                    "line 5: prompt_tokens is missing");
}

static void of_two_like_keys_the_one_that_is_spelt_as_asked_counts(void **state)
{
    const char *columns = "arrival_s=time,prompt_tokens=usage.input,output_tokens=out";
    assert_reads(*state,
                 "{'time':1,'_time':8,'usage':{'input':2},'usage_input':9,'out':3}\n"
                 "{'_time':8,'time':4,'usage_input':9,'usage':{'input':5},'out':6}\n",
                 OPTIONS(.columns = columns), "1:2+3 4:5+6");
}

static void turns_without_ids_are_read_alike_newest_first(void **state)
{
    const int later_tokens[] = {130, 25}; /* one turn, as a whole prompt and as an increment */
    for (size_t i = 0; i < COUNT_OF(later_tokens); i++) {
        const char *file = text_format(
            *state, "timestamp,input_length,output_length,session_id\n2000,%d,5,a\n1000,100,5,a\n",
            later_tokens[i]);
        assert_reads(*state, file, NO_OPTIONS, "1:100+5 2:130+5");
    }
}

static void epoch_seconds_where_milliseconds_belong_get_a_warning(void **state)
{
    const char *file = "timestamp,input_length,output_length\n1768918269,1,1\n1768918270.5,2,2\n";
    assert_contains(trace_of_text(*state, file, NO_OPTIONS).warnings, "give --time-unit s");
    const Loaded loaded = trace_of_text(*state, file, OPTIONS(.time_unit_ns = NS_PER_S));
    assert_string_equal(trace_outline(*state, &loaded), "0:1+1 1.5:2+2");
    assert_string_equal(loaded.warnings, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_way_of_saving_gives_the_same_requests),
        ARENA_TEST(utf16_is_read_in_either_order_with_or_without_its_mark),
        ARENA_TEST(gzip_members_join_and_any_cut_is_refused),
        ARENA_TEST(epochs_in_any_unit_start_from_the_first_arrival),
        ARENA_TEST(day_and_month_are_settled_by_any_row_or_else_asked_for),
        ARENA_TEST(a_guessed_decimal_mark_that_proves_wrong_is_refused),
        ARENA_TEST(rows_are_sorted_stably_and_keep_their_numbers),
        ARENA_TEST(bad_input_is_named_by_file_line_and_field),
        ARENA_TEST(messages_never_show_a_row_or_a_long_word),
        ARENA_TEST(a_usage_row_with_a_null_output_has_failed),
        ARENA_TEST(bad_rows_can_be_skipped_and_are_counted),
        ARENA_TEST(columns_map_any_file_and_can_derive_the_arrival),
        ARENA_TEST(where_selects_among_mixed_models),
        ARENA_TEST(a_large_unsorted_trace_replays_whole_from_two_cursors),
        ARENA_TEST(a_word_for_null_is_an_empty_cell),
        ARENA_TEST(an_http_error_may_have_more_after_its_code),
        ARENA_TEST(of_two_like_keys_the_one_that_is_spelt_as_asked_counts),
        ARENA_TEST(turns_without_ids_are_read_alike_newest_first),
        ARENA_TEST(epoch_seconds_where_milliseconds_belong_get_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
