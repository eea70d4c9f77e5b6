/* Each format's units, time base and fields, as the program that writes it means them. */
#include <stdio.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/trace_testing.h"

/* `rows` rows of Mooncake's keys, `gap` apart. */
static const char *mooncake_rows(Arena *arena, int rows, double gap)
{
    Text text = {.arena = arena};
    for (int i = 0; i < rows; i++) {
        text_add(&text, "{'timestamp':%.3f,'input_length':9,'output_length':9}\n", i * gap);
    }
    return text.bytes;
}

static void seconds_under_mooncakes_keys_are_not_taken_as_milliseconds(void **state)
{
    const char *seconds = mooncake_rows(*state, 601, 0.517);
    assert_contains(trace_refusal(*state, seconds, NO_OPTIONS), "--time-unit s");
    const Loaded told = trace_of_text(*state, seconds, OPTIONS(.time_unit_ns = NS_PER_S));
    assert_int_equal(told.facts->last_arrival_ns, 310200 * NS_PER_MS);
    assert_string_equal(told.warnings, "");
    assert_contains(trace_of_text(*state, mooncake_rows(*state, 601, 2), NO_OPTIONS).warnings,
                    "--time-unit s");
    const char *late = "{'timestamp':90000.5,'input_length':9,'output_length':9}\n";
    assert_contains(trace_refusal(*state, text_format(*state, "%s%s", seconds, late), NO_OPTIONS),
                    "in seconds they take 310.2 s");
    /* Dynamo's milliseconds have fractions too. */
    assert_string_equal(
        trace_of_text(*state, mooncake_rows(*state, 601, 250.125), NO_OPTIONS).warnings, "");
}

static void milliseconds_under_a_name_for_seconds_are_doubted(void **state)
{
    Text text = {.arena = *state};
    text_add(&text, "arrival_s,prompt_tokens,output_tokens,observed_latency_s\n");
    for (int i = 0; i < 100; i++) {
        text_add(&text, "%d,100,100,2500\n", 500 * i + i % 7);
    }
    const char *warnings = trace_of_text(*state, text.bytes, NO_OPTIONS).warnings;
    assert_contains(warnings, "--time-unit ms");
    assert_contains(warnings, "observed_latency_ms");
}

static void other_units_that_give_an_unlikely_pace_are_doubted(void **state)
{
    Text microseconds = {.arena = *state};
    Text milliseconds = {.arena = *state};
    Text days = {.arena = *state};
    text_add(&days, CSV_HEADER);
    for (int i = 0; i < 100; i++) {
        text_add(&microseconds, "{'timestamp':%d,'input_length':9,'output_length':9}\n",
                 500000 * i + i % 7);
        text_add(&milliseconds, "{'arrival_time_ns':%d,'input_toks':9,'output_toks':9}\n", 500 * i);
        text_add(&days, "%.10f,9,9\n", 45717 + i * 0.517 / 86400);
    }
    assert_contains(trace_of_text(*state, microseconds.bytes, NO_OPTIONS).warnings,
                    "--time-unit us");
    assert_contains(trace_of_text(*state, milliseconds.bytes, NO_OPTIONS).warnings, "--time-unit");
    assert_contains(trace_refusal(*state, days.bytes, NO_OPTIONS), "--time-unit days");
}

static void a_spreadsheets_days_are_not_taken_as_seconds(void **state)
{
    /* 10:00:04, and the same 13 days later. */
    const char *days = CSV_HEADER "45717.416712963,9,9\n45730.416712963,9,9\n";
    assert_contains(trace_refusal(*state, days, NO_OPTIONS), "--time-unit days");
    assert_reads(*state, days, OPTIONS(.time_unit_ns = 86400 * NS_PER_S), "0:9+9 1123200:9+9");
    assert_contains(
        trace_of_text(*state, CSV_HEADER "45717.41671,9,9\n45730.5,9,9\n", NO_OPTIONS).warnings,
        "--time-unit days");
    assert_string_equal(
        trace_of_text(*state, CSV_HEADER "45717.25,9,9\n49000.5,9,9\n", NO_OPTIONS).warnings, "");
}

static const char *weka_with_subagent(Arena *arena, int first_s, int second_s)
{
    return text_format(arena,
                       "{'block_size':64,'requests':[{'t':0,'in':1,'out':1},"
                       "{'t':602.4,'type':'subagent','requests':[{'t':%d,'in':2,'out':1},"
                       "{'t':%d,'in':3,'out':1}]},{'t':630,'in':4,'out':1}]}",
                       first_s, second_s);
}

static void sub_agents_are_timed_from_their_own_start_or_the_conversations(void **state)
{
    assert_reads(*state, weka_with_subagent(*state, 602, 615), NO_OPTIONS,
                 "0:1+1 602:2+1 615:3+1 630:4+1");
    assert_reads(*state, weka_with_subagent(*state, 0, 700), NO_OPTIONS,
                 "0:1+1 602.4:2+1 630:4+1 1302.4:3+1");
}

static void a_gateways_own_answers_are_left_out_and_unstreamed_replies_have_no_ttft(void **state)
{
#define ROW "{'prompt_tokens':9,'completion_tokens':30,'startTime':1777312801,'endTime':1777312806,"
    const Loaded log = trace_of_text(
        *state,
        ROW "'completionStartTime':1777312806,'cache_hit':'False'}\n" ROW
            "'completionStartTime':1777312802,'cache_hit':null}\n" ROW
            "'completionStartTime':1777312805,'stream':false}\n" ROW "'cache_hit':'True'}\n",
        NO_OPTIONS);
#undef ROW
    assert_int_equal(log.requests.count, 3);
    assert_int_equal(log.facts->gateway_hits, 1);
    assert_int_equal(log.requests.items[0].observed.ttft_ns, -1);
    assert_int_equal(log.requests.items[0].observed.latency_ns, 5 * NS_PER_S);
    assert_int_equal(log.requests.items[1].observed.ttft_ns, NS_PER_S);
    assert_int_equal(log.requests.items[2].observed.ttft_ns, -1);
    assert_contains(log.notes, "1 request was answered from the gateway");
    /* Outside LiteLLM, the same key may mean a prefix hit. */
    assert_reads(*state, "{'timestamp':1,'prompt_tokens':9,'completion_tokens':3,'cache_hit':true}",
                 NO_OPTIONS, "1:9+3");
}

static void write_header(Arena *arena, const char *data_path, const char *yaml)
{
    const int stem = (int)(strlen(data_path) - strlen("data.csv"));
    FILE *file = fopen(text_format(arena, "%.*sheader.yaml", stem, data_path), "w");
    assert_non_null(file);
    fputs(yaml, file);
    fclose(file);
}

static void blis_warms_up_by_request_id(void **state)
{
    const char *path = temporary_file(*state, "data.csv",
                                      "request_id,input_tokens,output_tokens,arrival_time_us\n"
                                      "3,9,9,1\n2,9,9,2\n4,9,9,3\n");
    write_header(*state, path, "{time_unit: us, warm_up_requests: 3}\n");
    const Loaded trace = trace_of_path(*state, path);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(trace.requests.items[i].warmup, i == 1);
    }
    write_header(*state, path, "time_unit: ms\n");
    Trace *refused = NULL;
    KvsimError error;
    assert_false(trace_load(*state, path, &NO_OPTIONS, &refused, &error));
    assert_contains(error.message, "time_unit");
}

static void dynamos_agentic_graph_keeps_its_waits(void **state)
{
#define ROW(id, session) "{'request_id':'" id "','play_id':'p','session_id':'" session "',"
#define EDGE(id, trigger, relation, ms)                                                            \
    "{'request_id':'" id "','trigger':'" trigger "','relation':'" relation "','delay_ms':" ms "}"
    const char *header = "{'schema':'dynamo.agentic_mooncake','version':2,'block_size':16}\n";
    const char *rows[] = {
        ROW("plan", "main") "'input_length':32,'output_length':5,'hash_ids':[1,2],"
                            "'not_before_ms':0,'recorded_api_time_ms':1000,'priority':7}\n",
        ROW("edit", "main") "'input_length':48,'output_length':7,'hash_ids':[1,2,3],"
                            "'not_before_ms':0,'recorded_api_time_ms':1000,'dependencies':[" EDGE(
                                "plan", "completion", "sequence", "2500") "]}\n",
        ROW("look", "sub") "'input_length':16,'output_length':9,'hash_ids':[4],"
                           "'not_before_ms':0,'recorded_api_time_ms':4000,'dependencies':[" EDGE(
                               "edit", "dispatch", "spawn", "500") "]}\n",
        ROW("end", "main") "'input_length':64,'output_length':3,'hash_ids':[1,2,3,5],"
                           "'not_before_ms':0,'dependencies':[" EDGE(
                               "look", "completion", "join", "0") "," EDGE("edit", "completion",
                                                                           "sequence", "0") "]}\n"};
#undef ROW
#undef EDGE
    const char *text =
        text_format(*state, "%s%s%s%s%s", header, rows[0], rows[1], rows[2], rows[3]);
    /* The edit runs from 3.5 to 4.5 s and the sub-agent from 4 to 8 s, so the last waits 3.5 s. */
    assert_reads(*state, text, NO_OPTIONS, "0:32+5 >2.5:48+7 >3.5:64+3 4:16+9");
    const Loaded trace = trace_of_text(*state, text, NO_OPTIONS);
    assert_int_equal(trace_shared_tokens(&trace, 0, 1), 32);
    assert_int_equal(trace.requests.items[0].priority, -7);
    assert_int_equal(trace_conversation_of(trace.trace, trace.requests.items[3].session),
                     trace.requests.items[0].session);
}

static void each_data_parallel_rank_is_a_recorded_place(void **state)
{
    const int workers[] = {9, 5, 9, 5};
    const int ranks[] = {3, 0, 0, 1};
    Text text = {.arena = *state};
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        text_add(&text,
                 "{'request':{'request_received_ms':%zu,'input_tokens':9,'output_tokens':9,"
                 "'worker':{'decode_worker_id':%d,'decode_dp_rank':%d}}}\n",
                 1000 * i, workers[i], ranks[i]);
    }
    const Loaded trace = trace_of_text(*state, text.bytes, NO_OPTIONS);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        assert_int_equal(trace.requests.items[i].replica, (workers[i] == 9) * 4 + ranks[i]);
    }
}

static void guidellms_cached_tokens_and_aiperfs_units_are_read(void **state)
{
    const Loaded report =
        trace_of_text(*state,
                      "{'benchmarks':[{'requests':{'successful':[{'request_start_time':1,"
                      "'prompt_tokens':90,'output_tokens':9,'cached_tokens':64}]}}]}",
                      NO_OPTIONS);
    assert_int_equal(report.requests.items[0].observed.cached_tokens, 64);
    const Loaded export = trace_of_text(
        *state,
        "{'metadata':{'request_start_ns':1},'metrics':{'input_sequence_length':{'value':9},"
        "'output_sequence_length':{'value':9},'request_latency':{'value':2.5,'unit':'sec'}}}",
        NO_OPTIONS);
    assert_int_equal(export.requests.items[0].observed.latency_ns, 2500 * NS_PER_MS);
}

static void a_clocks_tick_is_found_past_stray_times_and_idle_gaps(void **state)
{
    Text grid = {.arena = *state};
    Text timer = {.arena = *state};
    text_add(&grid, CSV_HEADER);
    text_add(&timer, CSV_HEADER);
    for (int i = 0; i < 300; i++) {
        const int tick = i / 3;
        text_add(&grid, "%d%s,9,9\n", 27 * tick - tick % 2 * 26, i == 149 ? ".013" : "");
        text_add(&timer, "%d.00%d,9,9\n", 3 * tick, tick % 2);
    }
    text_add(&timer, "86400.007,9,9\n");
    assert_int_equal(trace_of_text(*state, grid.bytes, NO_OPTIONS).facts->coarse_step_ns, NS_PER_S);
    assert_int_equal(trace_of_text(*state, timer.bytes, NO_OPTIONS).facts->coarse_step_ns,
                     3 * NS_PER_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(seconds_under_mooncakes_keys_are_not_taken_as_milliseconds),
        ARENA_TEST(milliseconds_under_a_name_for_seconds_are_doubted),
        ARENA_TEST(other_units_that_give_an_unlikely_pace_are_doubted),
        ARENA_TEST(a_spreadsheets_days_are_not_taken_as_seconds),
        ARENA_TEST(sub_agents_are_timed_from_their_own_start_or_the_conversations),
        ARENA_TEST(a_gateways_own_answers_are_left_out_and_unstreamed_replies_have_no_ttft),
        ARENA_TEST(blis_warms_up_by_request_id),
        ARENA_TEST(dynamos_agentic_graph_keeps_its_waits),
        ARENA_TEST(each_data_parallel_rank_is_a_recorded_place),
        ARENA_TEST(guidellms_cached_tokens_and_aiperfs_units_are_read),
        ARENA_TEST(a_clocks_tick_is_found_past_stray_times_and_idle_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
