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

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_conversation_lasts_from_its_first_arrival_to_its_last_end),
        ARENA_TEST(think_times_are_kept_whether_they_are_given_or_shown_by_arrivals),
        ARENA_TEST(so_many_are_in_progress_throughout_what_is_measured),
        ARENA_TEST(a_sub_agent_is_part_of_its_conversation),
        ARENA_TEST(a_load_that_drops_think_times_says_so),
        ARENA_TEST(sessions_need_conversations_and_set_the_load_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
