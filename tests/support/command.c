#include "tests/support/command.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/text.h"

/* Fills `text`, a Text, from the enclosing function's `format` and what follows it. */
#define FORMAT_INTO(text)                                                                          \
    do {                                                                                           \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        text_add_list(&(text), format, values);                                                    \
        va_end(values);                                                                            \
    } while (0)

static void redirect(int descriptor, const char *path, int mode)
{
    const int opened = open(path, mode, 0600);
    if (opened < 0 || dup2(opened, descriptor) < 0) {
        _exit(127);
    }
    close(opened);
}

static Ran run_script(Arena *arena, const char *input, const char *script)
{
    const char *named = getenv("KVSIM");
    char program[PATH_MAX];
    if (realpath(named != NULL ? named : "build/sanitize/kvsim", program) == NULL) {
        fail_msg("set KVSIM to the program to test");
    }
    const char *in = temporary_file(arena, "command.in", input);
    const char *out = temporary_path(arena, "command.out");
    const char *err = temporary_path(arena, "command.err");
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        redirect(STDIN_FILENO, in, O_RDONLY);
        redirect(STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_TRUNC);
        redirect(STDERR_FILENO, err, O_WRONLY | O_CREAT | O_TRUNC);
        setenv("KVSIM", program, 1);
        execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        _exit(127);
    }
    int status = 0;
    assert_true(waitpid(child, &status, 0) == child);
    Ran ran = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
               .out = read_whole_file(arena, out),
               .err = read_whole_file(arena, err)};
    if (strstr(ran.err, "Sanitizer") != NULL || strstr(ran.err, "runtime error:") != NULL) {
        fail_msg("%s\n%s", script, ran.err);
    }
    cJSON *document = NULL;
    KvsimError error;
    if (json_parse(arena, "output", ran.out, strlen(ran.out), &document, &error)) {
        ran.json = document;
    }
    return ran;
}

static Ran run_program(Arena *arena, const char *input, const Text *arguments)
{
    return run_script(arena, input, text_format(arena, "\"$KVSIM\" %s", text_string(arguments)));
}

Ran command_run(Arena *arena, const char *format, ...)
{
    Text arguments = {.arena = arena};
    FORMAT_INTO(arguments);
    return run_program(arena, "", &arguments);
}

Ran command_run_with_input(Arena *arena, const char *input, const char *format, ...)
{
    Text arguments = {.arena = arena};
    FORMAT_INTO(arguments);
    return run_program(arena, input, &arguments);
}

Ran command_shell(Arena *arena, const char *format, ...)
{
    Text script = {.arena = arena};
    FORMAT_INTO(script);
    return run_script(arena, "", text_string(&script));
}

const cJSON *command_json(Arena *arena, const char *format, ...)
{
    Text arguments = {.arena = arena};
    FORMAT_INTO(arguments);
    text_add(&arguments, " --json");
    const Ran ran = run_program(arena, "", &arguments);
    if (ran.status != 0 || ran.json == NULL) {
        fail_msg("kvsim %s: exit %d\n%s", text_string(&arguments), ran.status, ran.err);
    }
    return ran.json;
}

void command_refused(Arena *arena, const char *part, const char *format, ...)
{
    Text arguments = {.arena = arena};
    FORMAT_INTO(arguments);
    const Ran ran = run_program(arena, "", &arguments);
    if (ran.status != 2 || ran.out[0] != '\0' || strstr(ran.err, part) == NULL) {
        fail_msg("kvsim %s: expected exit 2 and \"%s\", but got exit %d and:\n%s%s",
                 text_string(&arguments), part, ran.status, ran.out, ran.err);
    }
}
