/* What only a terminal gets: colour and the progress bar. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/cli/console.h"
#include "tests/support/command.h"

typedef struct {
    int screen, device;
    const char *path;
} Terminal;

static Terminal open_terminal(void)
{
    Terminal terminal = {.screen = posix_openpt(O_RDWR | O_NOCTTY)};
    if (terminal.screen < 0 || grantpt(terminal.screen) != 0 || unlockpt(terminal.screen) != 0) {
        skip();
    }
    terminal.path = ptsname(terminal.screen);
    assert_non_null(terminal.path);
    terminal.device = open(terminal.path, O_RDWR | O_NOCTTY);
    assert_true(terminal.device >= 0);
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    return terminal;
}

/* Closes the terminal, and returns all that it was sent. */
static const char *shown_on(Arena *arena, Terminal terminal)
{
    close(terminal.device);
    Text shown = {.arena = arena};
    char buffer[1024];
    for (ssize_t length = 0; length >= 0;) {
        text_add_bytes(&shown, buffer, (size_t)length);
        length = read(terminal.screen, buffer, sizeof buffer);
        length = length == 0 ? -1 : length;
    }
    close(terminal.screen);
    return text_string(&shown);
}

static const char *overloaded_run(Arena *arena, const char *environment)
{
    const Terminal terminal = open_terminal();
    command_shell(arena,
                  "%s \"$KVSIM\" run --prompt-tokens 100 --output-tokens 9 --rate 5 --count 300 "
                  "--kv-blocks 20 --step-time 1 --policy lru >%s 2>&1",
                  environment, terminal.path);
    return shown_on(arena, terminal);
}

static void a_terminal_gets_colour_and_each_warning_once(void **state)
{
    const char *shown = overloaded_run(*state, "");
    assert_contains(shown, "\x1b[33mWarning: The load");
    assert_null(strstr(shown, "warning: The load"));
}

static void no_color_is_obeyed(void **state)
{
    const char *shown = overloaded_run(*state, "NO_COLOR=1");
    assert_contains(shown, "Warning: The load");
    assert_null(strstr(shown, "\x1b[33m"));
    assert_null(strstr(shown, "\x1b[1m"));
}

static void long_work_gets_a_bar_that_then_goes(void **state)
{
    const Terminal terminal = open_terminal();
    const int standard_error = dup(STDERR_FILENO);
    dup2(terminal.device, STDERR_FILENO);
    const Progress progress = console_progress(*state);
    poll(NULL, 0, 600);
    progress_report(&progress, 0.5);
    console_clear_progress();
    dup2(standard_error, STDERR_FILENO);
    close(standard_error);
    const char *shown = shown_on(*state, terminal);
    assert_contains(shown, "\r[###############...............]  50%  0:");
    assert_contains(shown, " left\x1b[K\r\x1b[K");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_terminal_gets_colour_and_each_warning_once),
        ARENA_TEST(no_color_is_obeyed),
        ARENA_TEST(long_work_gets_a_bar_that_then_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
