/* Commands, flags, help and the `list` commands. */

#include "analysis/cli/command.h"
#include "tests/support/command.h"

static void assert_fits_the_page(Arena *arena, const char *text)
{
    size_t count = 0;
    char **lines = text_split(arena, text, '\n', &count);
    for (size_t i = 0; i < count; i++) {
        if (terminal_width(lines[i]) > PAGE_COLUMNS) {
            fail_msg("too wide: %s", lines[i]);
        }
    }
}

static void every_command_has_help_with_examples(void **state)
{
    const Ran overview = command_run(*state, "--help");
    assert_int_equal(overview.status, 0);
    assert_fits_the_page(*state, overview.out);
    size_t count = 0;
    const Command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++) {
        assert_contains(overview.out, text_format(*state, "\n  %s ", commands[i]->name));
        const Ran ran = command_run(*state, "%s --help", commands[i]->name);
        assert_int_equal(ran.status, 0);
        assert_contains(ran.out, "Examples\n");
        assert_fits_the_page(*state, ran.out);
    }
}

static void help_shows_choices_and_defaults(void **state)
{
    const Ran ran = command_run(*state, "help run");
    assert_contains(ran.out, "--[no-]enable-prefix-caching");
    assert_contains(ran.out, "(default: 16)");
    assert_contains(ran.out, "priority");
    assert_contains(command_run(*state, "list -h").out, "list gpus");
    assert_string_equal(command_run(*state, "--version").out, "kvsim " KVSIM_VERSION "\n");
}

static void bad_usage_gets_one_message(void **state)
{
    static const char *const cases[][2] = {
        {"", "Usage: kvsim COMMAND"},
        {"runn", "did you mean run?"},
        {"list gpu", "did you mean gpus?"},
        {"scenario.json", "kvsim run scenario.json"},
        {"run", "give --trace FILE"},
        {"run --max-num-seq 4", "did you mean --max-num-seqs?"},
        {"run --enforce-eagr", "unknown option"},
        {"list gpus --trust-remote-code", "unknown option"},
        {"run --enable-prefix-caching False", "give --trace FILE"},
        {"run --block-size", "--block-size needs a value"},
        {"run --block-size --json", "--block-size needs a value"},
        {"run --block-size -1", "at least 1"},
        {"run --no-block-size", "no --no- form"},
        {"run a.json b.json", "unexpected argument 'b.json'"},
        {"run log.csv", "write --trace before it"},
        {"run missing.json", "cannot open missing.json"},
        {"compare a.json b.json --repeat 5", "no effect on this command; give it to `kvsim run`"},
        {"list gpus --block-size 4", "no effect on this command"},
        {"run \"$(printf -- '--a\\033[2J')\"", "--a\\x1b[2J"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        command_refused(*state, cases[i][1], "%s", cases[i][0]);
    }
}

static void lists_name_what_options_take(void **state)
{
    static const char *const cases[][2] = {{"gpus", "h100-sxm"},    {"models", "llama-3.1-8b"},
                                           {"policies", "fifo"},    {"routers", "round-robin"},
                                           {"formats", "mooncake"}, {"options", "block_size"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Ran ran = command_run(*state, "list %s", cases[i][0]);
        assert_contains(ran.out, text_format(*state, "\n%s ", cases[i][1]));
        assert_fits_the_page(*state, ran.out);
        const cJSON *entries = json_at(command_json(*state, "list %s", cases[i][0]), cases[i][0]);
        assert_contains(json_print(*state, entries, false), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_command_has_help_with_examples),
        ARENA_TEST(help_shows_choices_and_defaults),
        ARENA_TEST(bad_usage_gets_one_message),
        ARENA_TEST(lists_name_what_options_take),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
