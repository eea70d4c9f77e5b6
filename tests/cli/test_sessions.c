/* --sessions, and how long conversations take. Every step takes 1 s, so a reply of n tokens takes
 * n. */
#include "sim/base/text.h"
#include "tests/support/command.h"

#define ENGINE "--policy lru --kv-blocks 9999 --step-time 1 --no-async-scheduling"

/* Each has three turns of 2 s. Either way, they come 10 s and 20 s after the reply before. */
static const char *conversations(Arena *arena, int count, bool timed)
{
    Text text = {.arena = arena};
    text_add(&text, "arrival_s,think_s,observed_latency_s,prompt_tokens,output_tokens,session\n");
    for (int i = 1; i <= count; i++) {
        if (timed) {
            text_add(&text, "0,,5,32,2,%d\n15,,1,64,2,%d\n36,,1,96,2,%d\n", i, i, i);
        } else {
            text_add(&text, "%d,,,32,2,%d\n,10,,64,2,%d\n,20,,96,2,%d\n", 100 * i, i, i, i);
        }
    }
    return temporary_file(arena, "turns.csv", text.bytes);
}

static void a_conversation_lasts_from_its_first_arrival_to_its_last_end(void **state)
{
    const cJSON *run =
        first_run(command_json(*state, "run --trace %s " ENGINE, conversations(*state, 5, false)));
    assert_near(figure_at(run, "sessions.completed"), 5, 0);
    assert_near(figure_at(run, "sessions.duration_s.mean"), 3 * 2 + 10 + 20, 1e-9);
}

static void think_times_are_kept_whether_they_are_given_or_shown_by_arrivals(void **state)
{
    for (int timed = 0; timed < 2; timed++) {
        const cJSON *run = first_run(command_json(*state, "run --trace %s --sessions 1 " ENGINE,
                                                  conversations(*state, 5, timed)));
        assert_near(figure_at(run, "sessions.duration_s.mean"), 36, 1e-9);
        assert_near(figure_at(run, "duration_s"), 36 * figure_at(run, "sessions.completed"), 1e-9);
    }
}

/* By Little's law, however many conversations the trace has. A turn may wait 1 s for a step. */
static void so_many_are_in_progress_throughout_what_is_measured(void **state)
{
    for (int count = 2; count <= 200; count *= 10) {
        const cJSON *run = first_run(command_json(*state, "run --trace %s --sessions 12 " ENGINE,
                                                  conversations(*state, count, false)));
        const double per_s =
            figure_at(run, "requests.completed") / 3 / figure_at(run, "duration_s");
        assert_near(per_s * figure_at(run, "sessions.duration_s.mean"), 12, 0.5);
        assert_near(figure_at(run, "sessions.duration_s.mean"), 37.5, 1.5);
        assert_true(figure_at(run, "peak_running") <= 6); /* together, all 12 would run at once */
        /* A conversation that is drawn again does not find its earlier self: 32 + 64 of 192. */
        assert_near(figure_at(run, "prefix_hit_rate"), 0.5, 0.02);
    }
}

static void a_sub_agent_is_part_of_its_conversation(void **state)
{
    const char *path = temporary_file(
        *state, "weka.json",
        with_quotes(*state, "{'block_size':64,'requests':[{'t':0,'in':9,'out':2,'api_time':4},"
                            "{'t':10,'type':'subagent','requests':[{'t':0,'in':9,'out':2,"
                            "'api_time':5}]},{'t':20,'in':9,'out':2,'api_time':1}]}"));
    const cJSON *run = first_run(command_json(*state, "run --trace %s --sessions 1 " ENGINE, path));
    assert_near(figure_at(run, "sessions.duration_s.max"), 2 + 6 + 2 + 5 + 2, 1e-9);
}

static void a_load_that_drops_think_times_says_so(void **state)
{
    const char *path = conversations(*state, 5, true);
    assert_contains(command_run(*state, "run --trace %s --clients 2 " ENGINE, path).err,
                    "--clients drops the think times");
    assert_contains(command_run(*state, "run --trace %s --rate 2 " ENGINE, path).err,
                    "--rate drops the think times");
    path = conversations(*state, 5, false);
    assert_string_equal(command_run(*state, "run --trace %s --clients 2 " ENGINE, path).err, "");
}

static void sessions_need_conversations_and_set_the_load_alone(void **state)
{
    command_refused(*state, "needs conversations", "run --trace %s --sessions 2 " ENGINE,
                    temporary_file(*state, "flat.csv", CSV_HEADER "0,9,9\n1,9,9\n"));
    command_refused(*state, "cannot go with --sessions",
                    "run --preset agent --sessions 2 --rate 1 " ENGINE);
    command_refused(*state, "change --sessions",
                    "run --preset agent --sessions 2 --rate-scale 2 " ENGINE);
}

/* One conversation in ten lasts 30 times as long as the others, and is the first to be cut off. */
static void long_conversations_count_however_many_are_in_progress(void **state)
{
    Text text = {.arena = *state};
    text_add(&text, "arrival_s,think_s,prompt_tokens,output_tokens,session\n");
    for (int i = 1; i <= 40; i++) {
        text_add(&text, "%d,,32,1,%d\n,%d,64,1,%d\n", i, i, i % 10 == 0 ? 2998 : 98, i);
    }
    const char *path = temporary_file(*state, "mixed.csv", text.bytes);
    const cJSON *run =
        first_run(command_json(*state, "run --trace %s --sessions 40 " ENGINE, path));
    assert_near(figure_at(run, "sessions.duration_s.mean"), (9 * 100 + 3000) / 10.0, 60);
}

/* A conversation of 36 s keeps the one place in the batch for 6 s, so a seventh has to wait. */
static void capacity_finds_the_sessions_and_ranks_by_the_cost_of_one(void **state)
{
    const char *study = text_format(*state,
                                    "capacity --trace %s --find sessions --max-num-seqs 1 " ENGINE
                                    " --slo 'latency_s.mean<=3'",
                                    conversations(*state, 50, false));
    const cJSON *result = command_json(*state, "%s", study);
    assert_in_range(figure_at(item_at(result, "answers", 0), "value"), 5, 6);
    assert_contains(json_string_at(result, "finding", ""), "A conversation then takes 3");
    result = command_json(*state, "%s --vary max-num-seqs=1,4 --gpu-price 2", study);
    const cJSON *best = item_at(result, "ranking", 0);
    assert_near(figure_at(best, "values.max_num_seqs"), 4, 0);
    assert_near(figure_at(best, "cost_per_session_hour"), 2 / figure_at(best, "value"), 1e-6);
}

static void conversations_that_all_start_at_once_are_pointed_to_sessions(void **state)
{
    const char *one = with_quotes(*state, "{'block_size':64,'requests':[{'t':0,'in':9,'out':2},"
                                          "{'t':20,'in':9,'out':2}]}\n");
    const char *path = temporary_file(*state, "two.jsonl", text_format(*state, "%s%s", one, one));
    assert_contains(command_run(*state, "run --trace %s " ENGINE, path).err, "starts at time 0");
    assert_string_equal(command_run(*state, "run --trace %s --sessions 2 " ENGINE, path).err, "");
}

static void a_think_time_is_traffic_unless_the_user_had_left(void **state)
{
    for (int think_s = 500; think_s <= 50000; think_s *= 100) {
        Text text = {.arena = *state};
        text_add(&text, "arrival_s,think_s,prompt_tokens,output_tokens,session\n0,,32,2,a\n");
        for (int i = 1; i <= 50; i++) {
            text_add(&text, ",%d,32,2,a\n", i == 25 ? think_s : 1);
        }
        const cJSON *run = first_run(command_json(*state, "run --trace %s " ENGINE,
                                                  temporary_file(*state, "one.csv", text.bytes)));
        const double idle_s = think_s > 3600 ? think_s : 0;
        assert_near(figure_at(run, "idle_s"), idle_s, 1e-6);
        assert_near(figure_at(run, "output_tokens_per_s"), 102.0 / (151 + think_s), 1e-9);
        assert_near(figure_at(run, "active.output_tokens_per_s"), 102 / (151 + think_s - idle_s),
                    1e-9);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_conversation_lasts_from_its_first_arrival_to_its_last_end),
        ARENA_TEST(think_times_are_kept_whether_they_are_given_or_shown_by_arrivals),
        ARENA_TEST(so_many_are_in_progress_throughout_what_is_measured),
        ARENA_TEST(a_sub_agent_is_part_of_its_conversation),
        ARENA_TEST(a_load_that_drops_think_times_says_so),
        ARENA_TEST(sessions_need_conversations_and_set_the_load_alone),
        ARENA_TEST(long_conversations_count_however_many_are_in_progress),
        ARENA_TEST(capacity_finds_the_sessions_and_ranks_by_the_cost_of_one),
        ARENA_TEST(conversations_that_all_start_at_once_are_pointed_to_sessions),
        ARENA_TEST(a_think_time_is_traffic_unless_the_user_had_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
