#include <string.h>

#include "tests/support/command.h"

#include "analysis/cli/command.h"

static void manual_and_completion_cover_every_command(void **state)
{
    const Ran manual = command_run(*state, "manual");
    const Ran bash = command_run(*state, "completion bash");
    const Ran zsh = command_run(*state, "completion zsh");
    size_t count = 0;
    const Command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++) {
        assert_contains(manual.out, text_format(*state, ".SS \\&kvsim %s ", commands[i]->name));
        assert_contains(bash.out, text_format(*state, "    '%s", commands[i]->name));
    }
    assert_contains(manual.out, ".B \\&\\-\\-block\\-size");
    assert_contains(bash.out, " --no-enable-prefix-caching ");
    assert_contains(bash.out, "--scheduling-policy) words='fcfs priority'");
    assert_contains(bash.out, " tensor-parallel-size= ");
    assert_null(strstr(bash.out, " replicas= "));
    assert_contains(zsh.out, "#compdef kvsim\n");
}

static void completion_for_another_shell_is_refused(void **state)
{
    command_refused(*state, "bash and zsh", "completion fish");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(manual_and_completion_cover_every_command),
        ARENA_TEST(completion_for_another_shell_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
