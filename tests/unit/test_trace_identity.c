/* Every kind of prefix identity, and the order of turns that wait. */
#include "sim/base/text.h"
#include "tests/support/trace_testing.h"

#define HASHED "arrival_s,prompt_tokens,output_tokens,hash_ids,hash_block_size\n"
#define TURNS "arrival_s,prompt_tokens,output_tokens,session,think_s,prefix_id,prefix_tokens\n"

static void hash_ids_are_exact_beyond_a_double_and_a_signed_integer(void **state)
{
    const Loaded loaded = trace_of_text(*state,
                                        "{'timestamp':0,'input_length':1500,'output_length':1,'"
                                        "hash_ids':[9007199254740992,18446744073709551615,1]}\n"
                                        "{'timestamp':0,'input_length':1500,'output_length':1,'"
                                        "hash_ids':[9007199254740993,18446744073709551615,1]}\n"
                                        "{'timestamp':0,'input_length':1500,'output_length':1,'"
                                        "hash_ids':[9007199254740992,18446744073709551614,1]}\n"
                                        "{'timestamp':0,'input_length':1500,'output_length':1,'"
                                        "hash_ids':['9007199254740992',-1,1.0]}\n",
                                        NO_OPTIONS);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 1), 0);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 2), 512);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 3), 1500);
    assert_contains(loaded.notes, "hashes only prompts");
}

static void too_few_ids_leave_a_unique_tail_with_one_warning(void **state)
{
    const Loaded loaded = trace_of_text(
        *state, HASHED "0,20,1,1 2 3,4\n0,20,1,1 2,4\n0,22,1,'[1, 2, 3, 4, 5]',4\n0,6,1,1 2 3,4\n",
        NO_OPTIONS);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 2), 12);
    assert_int_equal(trace_shared_tokens(&loaded, 2, 2), 20);
    assert_int_equal(trace_shared_tokens(&loaded, 2, 3), 6);
    assert_int_equal(loaded.facts->warnings.count, 2);
    assert_contains(loaded.warnings, "2 rows have too few hash ids");
    assert_contains(loaded.warnings, "1 row has more hash ids");
}

static int32_t block_size_of(Arena *arena, const char *rows, TraceOptions options)
{
    const char *file =
        text_format(arena, "timestamp,input_length,output_length,hash_ids\n%s", rows);
    return trace_of_text(arena, file, options).facts->hash_block_size;
}

static void the_hash_block_size_shows_in_the_counts_of_ids(void **state)
{
    assert_int_equal(block_size_of(*state, "0,130,1,1 2 3\n0,250,1,1 2 3 4\n", NO_OPTIONS), 64);
    assert_int_equal(block_size_of(*state, "0,200,1,1 2 3\n0,330,1,1 2 3 4 5\n", NO_OPTIONS), 64);
    assert_int_equal(block_size_of(*state, "0,2048,1,1 2\n", NO_OPTIONS), 512); /* two too few */
    assert_int_equal(block_size_of(*state, "0,2048,1,1 2\n", OPTIONS(.hash_block_size = 1024)),
                     1024);
    assert_contains(trace_refusal(*state, HASHED "0,700,1,1 2 3 4 5 6 7 8\n", NO_OPTIONS),
                    "give --hash-block-size");
    assert_contains(trace_refusal(*state, HASHED "0,4,1,1,4\n", OPTIONS(.hash_block_size = 2)),
                    "no effect");
}

static void a_turn_reuses_the_last_prompt_and_output(void **state)
{
    const Loaded loaded = trace_of_text(
        *state,
        TURNS
        "0,1024,512,a,,p,100\n1,300,1,b,,p,100\n2,2000,10,a\n3,300,1,,,q,100\n4,150,1,,,p,120\n",
        NO_OPTIONS);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 2), 1536);
    assert_int_equal(trace_shared_tokens(&loaded, 1, 2), 100);
    assert_int_equal(trace_shared_tokens(&loaded, 1, 3), 0);
    assert_int_equal(trace_shared_tokens(&loaded, 1, 4), 100);
    assert_int_equal(loaded.facts->identity, TRACE_CONVERSATIONS | TRACE_NAMED_PREFIXES);
    assert_contains(loaded.notes, "can reuse an earlier request's output");
    assert_int_equal(trace_of_text(*state, TURNS "0,9,1,a\n1,9,1,b\n", NO_OPTIONS).facts->identity,
                     0);
}

static void a_shortened_turn_shares_only_what_it_must_hold(void **state)
{
    const Loaded loaded = trace_of_text(
        *state, TURNS "0,100,500,a\n1,150,20,a\n2,400,5,a\n3,50,5,a\n4,700,5,a\n", NO_OPTIONS);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 1), 100);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 2), 100);
    assert_int_equal(trace_shared_tokens(&loaded, 1, 2), 170);
    assert_int_equal(trace_shared_tokens(&loaded, 2, 4), 0);
    assert_int_equal(trace_shared_tokens(&loaded, 3, 4), 55);
    assert_contains(loaded.notes, "2 turns do not hold");
}

static void whole_prompts_and_increments_are_the_same_replay(void **state)
{
    const char *first = "{'session_id':'s','timestamp':0,'input_length':1024,'output_length':512,'"
                        "hash_ids':[1,2]}\n";
    const Loaded whole = trace_of_text(
        *state,
        text_format(
            *state, "%s%s", first,
            "{'session_id':'s','delay':1500,'input_length':2000,'output_length':48,'hash_ids':[1,2,"
            "3,4]}\n"
            "{'session_id':'s','input_length':2100,'output_length':1,'hash_ids':[1,2,3,5,6]}\n"),
        NO_OPTIONS);
    const char *added = text_format(
        *state, "%s%s", first,
        "{'session_id':'s','delay':1500,'input_length':464,'output_length':48,'hash_ids':[7]}\n"
        "{'session_id':'s','input_length':52,'output_length':1,'hash_ids':[8]}\n");
    const Loaded increments = trace_of_text(*state, added, NO_OPTIONS);
    assert_contains(whole.notes, "read as whole prompts; --turns increments");
    assert_contains(increments.notes, "read as increments");
    assert_int_equal(increments.facts->written_prompt_tokens, 1024 + 464 + 52);
    for (const Loaded *loaded = &whole; loaded != NULL;
         loaded = loaded == &whole ? &increments : NULL) {
        assert_string_equal(trace_outline(*state, loaded), "0:1024+512 >1.5:2000+48 >0:2100+1");
        assert_int_equal(loaded->facts->prompt_tokens, 1024 + 2000 + 2100);
        assert_int_equal(trace_shared_tokens(loaded, 0, 1), 1536);
        assert_int_equal(trace_shared_tokens(loaded, 1, 2), 2048);
    }
    assert_reads(*state, added, OPTIONS(.turns = TRACE_TURNS_WHOLE),
                 "0:1024+512 >1.5:464+48 >0:52+1");
}

static void a_hashed_turn_that_branches_keeps_the_blocks_before_the_branch(void **state)
{
    const Loaded loaded =
        trace_of_text(*state,
                      "timestamp,session_id,input_length,output_length,hash_ids\n"
                      "0,s,1024,10,1 2\n1,s,2048,10,1 2 3 4\n2,s,2560,10,1 2 3 9 8\n",
                      NO_OPTIONS);
    assert_int_equal(trace_shared_tokens(&loaded, 1, 2), 1536);
}

static void an_empty_increment_is_still_a_request(void **state)
{
    assert_reads(*state, TURNS "0,10,5,a\n1,0,5,a\n", OPTIONS(.turns = TRACE_TURNS_INCREMENTS),
                 "0:10+5 1:15+5");
}

static void ten_thousand_turns_need_few_segments(void **state)
{
    Text extended = {.arena = *state};
    Text shortened = {.arena = *state};
    text_add(&extended, "timestamp,session_id,input_length,output_length,hash_ids\n");
    text_add(&shortened, TURNS);
    for (int turn = 0; turn < 10000; turn++) {
        text_add(&extended, "%d,s,600,5,%d %d\n", turn, 2 * turn, 2 * turn + 1);
        text_add(&shortened, "%d,%d,50,s\n", turn, 10 + 10 * turn);
    }
    const Loaded deep = trace_of_text(*state, extended.bytes, NO_OPTIONS);
    assert_int_equal(deep.requests.items[9999].segment_count, 3);
    assert_int_equal(trace_shared_tokens(&deep, 9998, 9999), 9999 * 605);
    const Loaded forked = trace_of_text(*state, shortened.bytes, NO_OPTIONS);
    assert_in_range(forked.requests.items[9999].segment_count, 2, 100);
    assert_int_equal(trace_shared_tokens(&forked, 9998, 9999), 99990);
}

static void a_conversation_outlasts_many_others(void **state)
{
    Text file = {.arena = *state};
    text_add(&file, TURNS "0,100,10,a,,p,5\n0,100,10,b,,p,5\n0,105,10,b\n");
    for (int other = 1; other <= 70000; other++) {
        text_add(&file, "1,1,1,%d\n", other);
    }
    text_add(&file, "2,200,1,a,,p,5\n2,200,1,b\n");
    const Loaded loaded = trace_of_text(*state, file.bytes, NO_OPTIONS);
    assert_int_equal(trace_shared_tokens(&loaded, 0, 70003), 110);
    assert_int_equal(trace_shared_tokens(&loaded, 2, 70004), 115);
}

static void a_waiting_turn_comes_directly_after_the_last(void **state)
{
    const char *expected = "1:1+1 >0.5:3+1 >0:6+1 2:2+1 >0.25:4+1 3:5+1";
    assert_reads(*state, TURNS "1,1,1,a,9\n2,2,1,b\n0,3,1,a,0.5\n,4,1,b,0.25\n3,5,1\n,6,1,a,0\n",
                 NO_OPTIONS, expected);
    assert_reads(*state, TURNS "9,6,1,a,0\n3,5,1\n7,4,1,b,0.25\n5,3,1,a,0.5\n2,2,1,b\n1,1,1,a\n",
                 NO_OPTIONS, expected);
    assert_reads(*state,
                 "arrival_s,prompt_tokens,output_tokens,follows,think_s\n5,1,1\n99,2,1,1,3\n4,3,"
                 "1\n,4,1,true\n",
                 NO_OPTIONS, "4:3+1 >0:4+1 5:1+1 >3:2+1");
}

static void waiting_for_nothing_gets_a_warning(void **state)
{
    const Loaded loaded = trace_of_text(*state, TURNS "1,1,1,,5\n,2,1,a,5\n", NO_OPTIONS);
    assert_string_equal(trace_outline(*state, &loaded), "1:1+1 1:2+1");
    assert_contains(loaded.warnings, "1 row has a think time but no session");
    assert_contains(loaded.warnings, "1 request has no arrival time and no earlier turn");
}

static void the_follower_of_a_failed_turn_takes_its_place(void **state)
{
    assert_reads(*state, TURNS "0,9,1\n1,1,0,a\n,2,1,a,5\n,3,0,a,2\n,4,1,a,3\n", NO_OPTIONS,
                 "0:9+1 1:2+1 >5:4+1");
}

static void native_fields_reach_the_request(void **state)
{
    const Loaded loaded = trace_of_text(
        *state,
        "{'arrival_s':6.5,'prompt_tokens':8,'output_tokens':4,'replica':3,'priority':-2,'adapter':'"
        "sql',"
        "'max_tokens':9,'session':77,'segment_ids':[5,6],'segment_ends':[2,12],'warmup':true,'"
        "source_row':40,"
        "'observed_queue_delay_s':2.1e-05,'observed_latency_s':3,'observed_cached_tokens':0}\n"
        "{'arrival_s':7,'prompt_tokens':80,'output_tokens':4,'session':77,'segment_ids':[],'"
        "segment_ends':[]}",
        NO_OPTIONS);
    const KvsimRequest *request = &loaded.requests.items[0];
    assert_true(request->id == 40 && request->arrival_ns == 6500000000 && request->warmup);
    assert_true(request->replica == 3 && request->priority == -2 && request->max_tokens == 9);
    assert_true(request->session == 77 && request->segment_count == 2);
    assert_true(request->segments[1].id == 6 && request->segments[1].end_token == 12);
    assert_string_equal(trace_adapter_name(loaded.trace, request->adapter), "sql");
    assert_true(request->has_observed && request->observed.queue_delay_ns == 21000);
    assert_true(request->observed.ttft_ns < 0 && request->observed.cached_tokens == 0);
    request++;
    assert_true(request->segment_count == 0 && request->replica < 0 && !request->has_observed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(hash_ids_are_exact_beyond_a_double_and_a_signed_integer),
        ARENA_TEST(too_few_ids_leave_a_unique_tail_with_one_warning),
        ARENA_TEST(the_hash_block_size_shows_in_the_counts_of_ids),
        ARENA_TEST(a_turn_reuses_the_last_prompt_and_output),
        ARENA_TEST(a_shortened_turn_shares_only_what_it_must_hold),
        ARENA_TEST(whole_prompts_and_increments_are_the_same_replay),
        ARENA_TEST(a_hashed_turn_that_branches_keeps_the_blocks_before_the_branch),
        ARENA_TEST(an_empty_increment_is_still_a_request),
        ARENA_TEST(ten_thousand_turns_need_few_segments),
        ARENA_TEST(a_conversation_outlasts_many_others),
        ARENA_TEST(a_waiting_turn_comes_directly_after_the_last),
        ARENA_TEST(waiting_for_nothing_gets_a_warning),
        ARENA_TEST(the_follower_of_a_failed_turn_takes_its_place),
        ARENA_TEST(native_fields_reach_the_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
