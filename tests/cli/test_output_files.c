/* Output files appear whole or not at all. */

#include "scenarios/parse/files.h"
#include "sim/base/numbers.h"
#include "tests/support/command.h"

#define RUN "\"$KVSIM\" run --kv-blocks 1000 --step-time 10ms --policy lru --trace t.csv"

/* Runs a script in a folder that holds t.csv, of 2,000 requests, and `old`, which says "old". Then
 * prints `old`, and the folder's names. */
static Ran in_folder(Arena *arena, const char *script)
{
    Text trace = {.arena = arena};
    text_add(&trace, CSV_HEADER);
    for (int i = 0; i < 2000; i++) {
        text_add(&trace, "%d.123456,100,2\n", i);
    }
    const char *folder = path_folder(arena, temporary_file(arena, "t.csv", trace.bytes));
    return command_shell(arena,
                         "cd '%s'; echo old >old; (%s); status=$?; head -c 9 old; "
                         "LC_ALL=C ls -A | tr '\\n' ' '; exit $status",
                         folder, script);
}

static void a_failed_run_keeps_the_older_file(void **state)
{
    const Ran ran = in_folder(*state, RUN " --out old --requests new --policy lru,nonesuch");
    assert_int_equal(ran.status, 2);
    assert_string_equal(ran.out, "old\nold t.csv ");
}

static void a_full_disk_keeps_the_older_file(void **state)
{
    const Ran limited = in_folder(*state, "ulimit -f 8; " RUN " --requests old");
    assert_int_equal(limited.status, 2);
    assert_contains(limited.err, "cannot write old");
    assert_string_equal(limited.out, "old\nold t.csv ");

    const Ran full = in_folder(*state, RUN " --requests old --out /dev/full");
    assert_int_equal(full.status, 2);
    assert_string_equal(full.out, "old\nold t.csv ");
    assert_int_equal(in_folder(*state, RUN " >/dev/full").status, 2);
}

/* The program has opened --out by the time that it opens the trace, which lets the writer go on. */
static void a_signal_keeps_the_older_file(void **state)
{
    const Ran ran = in_folder(*state, "mkfifo pipe; " RUN " --trace pipe --out old & "
                                      "exec 3>pipe; kill $!; wait $!");
    assert_int_equal(ran.status, 143);
    assert_string_equal(ran.out, "old\nold pipe t.csv ");
}

static void a_closed_pipe_keeps_the_older_file(void **state)
{
    const Ran ran = in_folder(*state, RUN " --policy lru,fifo --requests - --out old | head -c 7");
    assert_string_equal(ran.out, "policy,old\nold t.csv ");
}

static void pipes_and_devices_are_written_directly(void **state)
{
    const Ran piped =
        in_folder(*state, "mkfifo pipe; wc -l <pipe >count & " RUN
                          " --requests pipe >/dev/null; wait; cat count; test -p pipe");
    assert_int_equal(piped.status, 0);
    assert_contains(piped.out, "2001\n");
    const Ran appended = in_folder(*state, RUN " --out /dev/stdout >>old; tail -n 1 old");
    assert_contains(appended.out, "}\nold\n{");
    assert_contains(in_folder(*state, RUN " --out /dev/null").out, "Completed");
}

static void a_link_and_a_mode_outlast_the_file(void **state)
{
    const Ran ran = in_folder(*state, "ln -s old link; chmod 600 old; " RUN
                                      " --requests link >/dev/null; test -L link && ls -l old");
    assert_contains(ran.out, "-rw-------");
    assert_contains(ran.out, "policy,id");
}

static void outputs_that_would_destroy_something_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {RUN " --requests ./t.csv", "would replace"},
        {RUN " --requests old --out ./old", "two outputs"},
        {RUN " --requests - --json >/dev/null", "cannot share standard output"},
        {RUN " --out nowhere/r.json", "cannot write nowhere/r.json"},
        {RUN " --out .", "cannot write ."},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Ran ran = in_folder(*state, cases[i][0]);
        assert_int_equal(ran.status, 2);
        assert_contains(ran.err, cases[i][1]);
        assert_string_equal(ran.out, "old\nold t.csv ");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_failed_run_keeps_the_older_file),
        ARENA_TEST(a_full_disk_keeps_the_older_file),
        ARENA_TEST(a_signal_keeps_the_older_file),
        ARENA_TEST(a_closed_pipe_keeps_the_older_file),
        ARENA_TEST(pipes_and_devices_are_written_directly),
        ARENA_TEST(a_link_and_a_mode_outlast_the_file),
        ARENA_TEST(outputs_that_would_destroy_something_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
