/* Each format: the public samples' totals, and worked cases of what the samples lack. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/trace_testing.h"

static void every_sample_has_its_published_totals(void **state)
{
    size_t count = 0;
    char **lines = text_split(
        *state, read_whole_file(*state, shared_data(*state, "formats/expected.csv")), '\n', &count);
    assert_true(count > 19);
    for (size_t i = 1; i < count && lines[i][0] != '\0'; i++) {
        size_t cell_count = 0;
        char **cells = text_split(*state, lines[i], ',', &cell_count);
        const char *path = shared_data(*state, text_format(*state, "formats/%s", cells[0]));
        const TraceFacts *facts = trace_of_path(*state, path).facts;
        assert_int_equal(facts->requests, strtoll(cells[1], NULL, 10));
        assert_int_equal(facts->written_prompt_tokens, strtoll(cells[2], NULL, 10));
        assert_int_equal(facts->output_tokens, strtoll(cells[3], NULL, 10));
        assert_near(ns_to_s(facts->last_arrival_ns - facts->first_arrival_ns),
                    strtod(cells[4], NULL), 1e-6);
        assert_int_equal(facts->failed, strtoll(cells[5], NULL, 10));
        assert_int_equal(facts->out_of_order, strtoll(cells[6], NULL, 10));
        assert_int_equal(facts->prompt_tokens,
                         facts->increments ? 2388513 : facts->written_prompt_tokens);
    }
}

static void assert_observed(const KvsimRequest *request, double ttft_s, double latency_s,
                            int32_t cached_tokens)
{
    assert_true(request->has_observed);
    assert_near(ns_to_s(request->observed.ttft_ns), ttft_s, 1e-9);
    assert_near(ns_to_s(request->observed.latency_ns), latency_s, 1e-9);
    assert_int_equal(request->observed.cached_tokens, cached_tokens);
}

static Loaded read_as(Arena *arena, const char *format, const char *text, const char *outline)
{
    const Loaded loaded = trace_of_text(arena, text, NO_OPTIONS);
    assert_string_equal(loaded.facts->format, format);
    assert_string_equal(trace_outline(arena, &loaded), outline);
    return loaded;
}

static void bailian_ids_are_not_chained_and_its_times_are_seconds(void **state)
{
    const char *file = "{'chat_id':4,'parent_chat_id':-1,'timestamp':1.5,'input_length':40,'output_"
                       "length':1,'hash_ids':[1,2,3]}\n"
                       "{'chat_id':5,'parent_chat_id':-1,'timestamp':2,'input_length':40,'output_"
                       "length':1,'hash_ids':[1,7,3]}\n"
                       "{'chat_id':6,'parent_chat_id':4,'timestamp':3,'input_length':50,'output_"
                       "length':1,'hash_ids':[1,2,8,9]}\n"
                       "{'chat_id':7,'parent_chat_id':6,'timestamp':4,'input_length':60,'output_"
                       "length':1,'hash_ids':[1,2,8,3]}\n";
    const Loaded loaded = read_as(*state, "bailian", file, "1.5:40+1 2:40+1 3:50+1 4:60+1");
    assert_int_equal(trace_shared_tokens(&loaded, 0, 1), 16);
    assert_int_equal(loaded.requests.items[3].session, loaded.requests.items[0].session);
    assert_int_not_equal(loaded.requests.items[1].session, loaded.requests.items[0].session);
    assert_near(
        ns_to_s(trace_of_text(*state, file, OPTIONS(.format = "mooncake")).facts->first_arrival_ns),
        0.0015, 1e-12);
    assert_contains(trace_refusal(*state, file, OPTIONS(.format = "azure")),
                    "not in the azure format");
    assert_contains(trace_refusal(*state, file, OPTIONS(.format = "balian")),
                    "did you mean bailian");
}

static void dynamo_agent_rows_wait_for_the_request_that_they_name(void **state)
{
    const Loaded loaded = read_as(
        *state, "mooncake",
        "{'request_id':'a','session_id':'x','timestamp':0,'input_length':1,'output_length':1,'wait_"
        "for':[]}\n"
        "{'request_id':'b','session_id':'y','timestamp':1000,'input_length':2,'output_length':1}\n"
        "{'request_id':'c','session_id':'z','timestamp':1500,'input_length':3,'output_length':1,"
        "'wait_for':['a'],'delay':10,'tool_wait_ms':240}\n"
        "{'request_id':'d','session_id':'w','timestamp':1600,'input_length':4,'output_length':1,'"
        "wait_for':['a']}\n",
        "0:1+1 >0.25:3+1 1:2+1 1.6:4+1");
    assert_contains(loaded.warnings, "1 request waits for a request that another also waits for");
}

static void dynamo_traces_keep_ended_requests_with_their_workers(void **state)
{
    const Loaded loaded = read_as(
        *state, "dynamo",
        "{'schema':'dynamo.request.trace.v1','event_type':'tool_end'}\n"
        "{'event':{'event_type':'request_end','request':{'request_received_ms':5250,'output_tokens'"
        ":3,"
        "'worker':{'decode_worker_id':7587889},"
        "'replay':{'trace_block_size':4,'input_length':9,'input_sequence_hashes':[1,2,3]}}}}\n"
        "{'event_type':'request_end','request':{'request_received_ms':5000,'output_tokens':2,'"
        "cached_tokens':4,"
        "'ttft_ms':20,'total_time_ms':50.5,'worker':{'prefill_worker_id':12,'decode_worker_id':"
        "7587889},"
        "'replay':{'trace_block_size':4,'input_length':8,'input_sequence_hashes':[1,5]}}}\n",
        "0:8+2 0.25:9+3");
    assert_int_equal(trace_shared_tokens(&loaded, 0, 1), 4);
    assert_true(loaded.requests.items[0].replica == 0 && loaded.requests.items[1].replica == 1);
    assert_observed(&loaded.requests.items[0], 0.02, 0.0505, 4);
}

static void weka_ids_are_local_to_each_file_of_a_folder(void **state)
{
    const char *conversation = "{\"block_size\":64,\"hash_id_scope\":\"local\",\"requests\":[{"
                               "\"t\":0,\"in\":130,\"out\":1,\"hash_ids\":[1,2]},"
                               "{\"t\":10,\"type\":\"subagent\",\"requests\":[{\"t\":5,\"in\":70,"
                               "\"out\":2,\"hash_ids\":[1]}]},"
                               "{\"t\":12,\"in\":200,\"out\":3,\"hash_ids\":[1,2,3]}]}";
    const char *first = temporary_file(*state, "a.json", conversation);
    const char *folder = text_copy(*state, first, (size_t)(strrchr(first, '/') - first));
    FILE *second = fopen(text_format(*state, "%s/b.json", folder), "w");
    assert_non_null(second);
    fputs(conversation, second);
    fclose(second);
    const Loaded loaded = trace_of_path(*state, folder);
    assert_string_equal(trace_outline(*state, &loaded),
                        "0:130+1 0:130+1 12:200+3 12:200+3 15:70+2 15:70+2");
    assert_int_equal(trace_shared_tokens(&loaded, 0, 1), 0);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 2), 128);
    assert_int_equal(trace_shared_tokens(&loaded, 1, 5), 64);
    assert_true(loaded.facts->sessions_start_together);
}

static void burstgpt_v2_has_sessions_and_elapsed_times(void **state)
{
    const Loaded loaded = read_as(
        *state, "burstgpt",
        "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log "
        "Type\n"
        "19440110.0,u-1,2,GPT-4,10,5,15,Conversation log\n19440111.0,,1,GPT-4,0,0,0,API log\n"
        "19440120.0,u-1,3,GPT-4,30,5,35,Conversation log\n",
        "19440110:10+5 19440120:30+5");
    assert_int_equal(trace_shared_tokens(&loaded, 0, 1), 15);
    assert_int_equal(loaded.requests.items[1].observed.latency_ns, 3 * NS_PER_S);
    assert_contains(loaded.warnings, "1 failed request (no output) is left out");
}

static void llmservingsim_tokens_name_outputs_and_its_agents_wait(void **state)
{
    const Loaded loaded = read_as(
        *state, "llmservingsim",
        "{'session_id':'s','arrival_time_ns':2000000000,'sub_requests':["
        "{'input_toks':5,'output_toks':1,'tool_duration_ns':500000000,'input_tok_ids':[1,2,3,4,9]},"
        "{'input_toks':8,'output_toks':1,'tool_duration_ns':0}]}\n"
        "{'input_toks':3,'output_toks':2,'arrival_time_ns':1000000000,'input_tok_ids':[1,2,3],'"
        "output_tok_ids':[4,5]}\n",
        "1:3+2 2:5+1 >0.5:8+1");
    assert_int_equal(trace_shared_tokens(&loaded, 0, 1), 4);
}

static void blis_prompts_include_their_prefix_and_its_header_may_accumulate(void **state)
{
    const char *rows =
        "session_id,round_index,prefix_group,prefix_length,input_tokens,output_tokens,server_input_"
        "tokens,"
        "arrival_time_us,send_time_us,first_chunk_time_us,last_chunk_time_us,status\n"
        "s,0,g,40,60,10,100,1000000,1000100,1020100,1500100,ok\n"
        "s,1,g,40,20,10,0,2000000,0,0,0,ok\n"
        ",0,,0,7,1,12,3000000,0,0,0,ok\n,0,,0,7,0,0,4000000,0,0,0,timeout\n";
    const Loaded alone = read_as(*state, "blis", rows, "1:100+10 2:60+10 3:12+1");
    assert_int_equal(trace_shared_tokens(&alone, 0, 1), 40);
    assert_observed(&alone.requests.items[0], 0.02, 0.5, -1);

    const char *path = temporary_file(*state, "run.csv", rows);
    FILE *header = fopen(text_format(*state, "%.*syaml", (int)strlen(path) - 3, path), "w");
    assert_non_null(header);
    fputs("trace_version: 3\nwarm_up_requests: 1\nsession_context_growth: \"accumulate\"\n",
          header);
    fclose(header);
    const Loaded grown = trace_of_path(*state, path);
    assert_string_equal(trace_outline(*state, &grown), "1:100+10 2:130+10 3:12+1");
    assert_int_equal(trace_shared_tokens(&grown, 0, 1), 110);
    assert_true(grown.requests.items[0].warmup && !grown.requests.items[1].warmup);
}

static void vllm_bench_has_times_only_in_newer_files(void **state)
{
    const Loaded timed = read_as(
        *state, "vllm-bench",
        "{'input_lens':[3,4,5],'output_lens':[6,0,7],'start_times':[900.5,0.0,900.25],"
        "'ttfts':[0.1,0,0.2],'itls':[[0.01,0.02],[],[]],'errors':['','Too Many Requests','']}",
        "0:5+7 0.25:3+6");
    assert_observed(&timed.requests.items[1], 0.1, 0.13, -1);
    assert_int_equal(timed.facts->rate_limited, 1);
    const Loaded old =
        read_as(*state, "vllm-bench",
                "{'request_rate':'inf','total_output_tokens':9,'input_lens':[3],'output_lens':[6]}",
                "0:3+6");
    assert_true(!old.facts->has_times && isinf(old.facts->stated_rate_per_s));
    assert_contains(old.warnings, "do not add up");
    assert_contains(trace_refusal(*state,
                                  "{'completed':1,'total_input_tokens':3,'total_output_tokens':6}",
                                  NO_OPTIONS),
                    "--save-detailed");
    assert_contains(trace_refusal(*state, "{'input_lens':[3],'output_lens':[6,7]}", NO_OPTIONS),
                    "differ in length");
}

static void sglang_bench_has_a_run_on_each_line(void **state)
{
    const char *file = "{'request_rate':'trace','total_output_tokens_retokenized':1,'input_lens':["
                       "1],'output_lens':[1]}\n"
                       "{'request_rate':2.5,'total_output_tokens_retokenized':2,'input_lens':[8],'"
                       "output_lens':[2],'cached_tokens':[4]}\n";
    assert_contains(read_as(*state, "sglang-bench", file, "0:1+1 0:8+2").warnings,
                    "2 benchmark runs");
    const TraceFacts *second =
        trace_of_text(*state, file, OPTIONS(.where = (const char *[]){"run=1"}, .where_count = 1))
            .facts;
    assert_near(second->stated_rate_per_s, 2.5, 0);
    assert_true(second->logged_cached_tokens == 4 && second->logged_prompt_tokens == 8);
}

static void aiperf_counts_reasoning_and_keeps_warm_up_apart(void **state)
{
    const Loaded loaded = read_as(
        *state, "aiperf",
        "{'metadata':{'request_start_ns':1785318034780999746,'benchmark_phase':'warmup','was_"
        "cancelled':false},'error':null,"
        "'metrics':{'input_sequence_length':{'value':5},'output_token_count':{'value':2},'output_"
        "sequence_length':{'value':6},"
        "'time_to_first_token':{'value':1.5},'request_latency':{'value':20},'usage_prompt_cache_"
        "read_tokens':{'value':3}}}\n"
        "{'metadata':{'request_start_ns':1785318034780999745},'metrics':{},'error':{'code':429}}\n",
        "1e-09:5+6");
    assert_observed(&loaded.requests.items[0], 0.0015, 0.02, 3);
    assert_true(loaded.requests.items[0].warmup && loaded.facts->rate_limited == 1);
}

static void guidellm_lists_failures_and_may_be_a_sample(void **state)
{
    const Loaded loaded = read_as(
        *state, "guidellm",
        "{'benchmarks':[{'scheduler_state':{'successful_requests':50},'requests':{'successful':["
        "{'request_start_time':1768918269.5,'request_end_time':1768918271,'prompt_tokens':5,'"
        "output_tokens':6,'time_to_first_token_ms':250},"
        "{'scheduler_info':{'request_start':1768918269},'prompt_tokens':7,'output_tokens':8}],"
        "'errored':[{'request_start_time':1768918270,'prompt_tokens':9,'output_tokens':null}]}}]}",
        "0:7+8 0.5:5+6");
    assert_observed(&loaded.requests.items[1], 0.25, 1.5, -1);
    assert_int_equal(loaded.facts->failed, 1);
    assert_contains(loaded.warnings, "only some of a benchmark's requests");
}

static void otlp_keeps_only_llm_request_spans(void **state)
{
    const Loaded loaded = read_as(
        *state, "otlp",
        "{'resourceSpans':[{'scopeSpans':[{'spans':[{'name':'POST','startTimeUnixNano':'1'},"
        "{'name':'llm_request','startTimeUnixNano':'1768918269342362112','attributes':["
        "{'key':'gen_ai.usage.prompt_tokens','value':{'intValue':'5'}},"
        "{'key':'gen_ai.usage.completion_tokens','value':{'intValue':'6'}},"
        "{'key':'gen_ai.request.max_tokens','value':{'intValue':'56'}},"
        "{'key':'gen_ai.latency.time_in_queue','value':{'doubleValue':3.1e-05}},"
        "{'key':'gen_ai.latency.time_to_first_token','value':{'doubleValue':1.25}},"
        "{'key':'gen_ai.latency.e2e','value':{'doubleValue':2}}]}]}]}]}",
        "0:5+6");
    assert_observed(&loaded.requests.items[0], 1.25, 2, -1);
    assert_true(loaded.requests.items[0].max_tokens == 56 &&
                loaded.requests.items[0].observed.queue_delay_ns == 31000);
}

static void a_usage_logs_total_stands_in_for_a_missing_output(void **state)
{
    const Loaded loaded =
        read_as(*state, "usage",
                "{'created':1715472000,'usage':{'prompt_tokens':50,'total_tokens':56}}\n"
                "{'created':1715472001,'usage':{'prompt_tokens':8,'total_tokens':8}}\n"
                "{'created':1715472002,'prompt_tokens':9,'output_tokens':2,'total_tokens':40}\n",
                "0:50+6 2:9+2");
    assert_contains(loaded.warnings, "1 failed request");
}

static void usage_logs_report_failures_and_unserved_demand(void **state)
{
    const Loaded loaded =
        read_as(*state, "usage",
                "{'timestamp':1715472000,'status_code':429}\n"
                "{'timestamp':1715472000,'status':'failure','error_str':'context of 14290 tokens "
                "is too long'}\n"
                "{'startTime':1715472001,'completionStartTime':1715472001.5,'endTime':'2024-05-"
                "12T00:00:04Z',"
                "'usage':{'prompt_tokens':50,'completion_tokens':6,'prompt_tokens_details':{'"
                "cached_tokens':32}}}\n"
                "{'created':1715472002,'usage':{'input_tokens':5,'cache_read_input_tokens':90,'"
                "cache_creation_input_tokens':5,'output_tokens':7}}\n",
                "1:50+6 2:100+7");
    assert_observed(&loaded.requests.items[0], 0.5, 3, 32);
    assert_contains(loaded.warnings, "1 failed request");
    assert_contains(loaded.warnings, "1 rate-limited request is left out of the replay, of 4 in "
                                     "the trace. That is unserved demand");
    assert_true(loaded.facts->logged_cached_tokens == 122 &&
                loaded.facts->logged_prompt_tokens == 150);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_sample_has_its_published_totals),
        ARENA_TEST(bailian_ids_are_not_chained_and_its_times_are_seconds),
        ARENA_TEST(dynamo_agent_rows_wait_for_the_request_that_they_name),
        ARENA_TEST(dynamo_traces_keep_ended_requests_with_their_workers),
        ARENA_TEST(weka_ids_are_local_to_each_file_of_a_folder),
        ARENA_TEST(burstgpt_v2_has_sessions_and_elapsed_times),
        ARENA_TEST(llmservingsim_tokens_name_outputs_and_its_agents_wait),
        ARENA_TEST(blis_prompts_include_their_prefix_and_its_header_may_accumulate),
        ARENA_TEST(vllm_bench_has_times_only_in_newer_files),
        ARENA_TEST(sglang_bench_has_a_run_on_each_line),
        ARENA_TEST(aiperf_counts_reasoning_and_keeps_warm_up_apart),
        ARENA_TEST(guidellm_lists_failures_and_may_be_a_sample),
        ARENA_TEST(otlp_keeps_only_llm_request_spans),
        ARENA_TEST(a_usage_logs_total_stands_in_for_a_missing_output),
        ARENA_TEST(usage_logs_report_failures_and_unserved_demand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
