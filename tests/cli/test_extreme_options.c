/* Every numeric option of the table at the ends of its range, past them, and with those that it
 * replaces. The studies run in this process, which is many times quicker than starting the program.
 */
#include <gsl/gsl_errno.h>
#include <string.h>
#include <unistd.h>

#include "analysis/cli/arguments.h"
#include "analysis/common/outputs.h"
#include "scenarios/parse/words.h"
#include "tests/support/testing.h"

#define TRAFFIC " --preset chat --count 6 --limit 6"
#define GPU " --model llama-3.1-8b --gpu h100-sxm"

/* Each option is tried on these in turn, until one of them has given a result with it. */
static const char *const LINES[] = {
    "run" TRAFFIC GPU " --policy predictive --max-model-len auto --replicas 2 --tier dram:1GiB "
    "--autoscale waiting=1 --retries 2 --timeout 5 --rate-limit 5 --low-water-blocks 50 "
    "--max-loras 2 --num-speculative-tokens 2 --preemption-mode swap --gpu-price 2 "
    "--slo ttft_s.p95<=1",
    "run --preset chat --limit 6 --policy lru --step-time 1 --timeline /dev/null" GPU,
    "run --trace tests/fuzz/seeds/traces/mooncake --skip-bad-rows --kv-blocks 99 --step-time 1",
    "trace generate" TRAFFIC " --format mooncake --out /dev/null",
    "size" GPU,
    "cache" TRAFFIC,
    "capacity" TRAFFIC GPU " --policy lru --slo ttft_s.p95<=1",
    "headroom" TRAFFIC GPU,
    "headroom --kv-blocks 1200 --active-blocks 620 --burst-blocks 180",
    "tiers --bytes-per-token 256 --working-set-tokens 100000 --request-rate 5 "
    "--tokens-per-request 100 --target-hit-rate 0.5",
    "tiers --model llama-3.1-70b --contexts 5000 --context-tokens 8000",
    "tiers" TRAFFIC GPU,
    "import tests/fuzz/seeds/import/scrapes",
};

/* These ask for seconds of honest work at one end of their range. */
static const char LARGE_JOBS[] =
    "replicas min-replicas repeat clients timeline-interval prompt-tokens output-tokens";

enum {
    PATIENCE_S = 120 /* after which a run counts as hung, and the alarm ends the program */
};

static void assert_no_broken_number(const char *line, const char *text)
{
    static const char *const signs[] = {" nan", "-nan", " inf ", " inf%", "-inf", "9,223,372"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (strstr(text, signs[i]) != NULL) {
            fail_msg("kvsim %s\n%s", line, text);
        }
    }
}

typedef struct {
    bool done;
    const char *said; /* the warnings, or the error */
} StudyOutcome;

static StudyOutcome outcome_of(Arena *parent, const char *line)
{
    Arena *arena = arena_child(parent);
    Words words = {0};
    words.items = (const char *const *)text_split(arena, line, ' ', &words.count);
    Study study = {.arena = arena, .outputs = outputs_create(arena)};
    const Command *command = NULL;
    cJSON *result = NULL;
    KvsimError error = {0};
    alarm(PATIENCE_S);
    const bool done = arguments_command(arena, &words, &command, &error) &&
                      arguments_parse(command, words, &study, &(Notes){.arena = arena}, &error) &&
                      command->study(&study, &result, &error);
    Page page = page_of(arena, false);
    if (done && command->render != NULL) {
        command->render(&page, result);
    }
    assert_no_broken_number(line, done ? text_string(&page.text) : error.message);
    const cJSON *warnings = json_at(result, "warnings");
    const char *said = !done              ? text_format(parent, "%s", error.message)
                       : warnings != NULL ? json_print(parent, warnings, false)
                                          : "";
    arena_destroy(arena);
    if (!done && (error.message[0] == '\0' || strstr(error.message, "a fault in kvsim") != NULL)) {
        fail_msg("kvsim %s: \"%s\"", line, error.message);
    }
    return (StudyOutcome){done, said};
}

static OptionRows rows_of(Arena *arena, const char *line)
{
    Words words = {0};
    words.items = (const char *const *)text_split(arena, line, ' ', &words.count);
    const Command *command = NULL;
    KvsimError error;
    assert_ok(arguments_command(arena, &words, &command, &error), &error);
    return options_select(arena, command->options);
}

static double top_of(const Option *option)
{
    static const double of_type[] = {[OPTION_INTEGER] = 1e15,
                                     [OPTION_NUMBER] = 1e15,
                                     [OPTION_SHARE] = 1,
                                     [OPTION_BYTES] = 1e18,
                                     [OPTION_TIME] = 3e9};
    return option->max != 0 ? option->max : of_type[option->type];
}

static bool gives_a_result(Arena *arena, const char *line, const Option *option)
{
    const bool is_open = (option->flags & OPTION_ABOVE_MIN) != 0;
    const double values[] = {option->min + (is_open ? 1e-300 : 0), top_of(option),
                             MAX(option->min, MIN(50, top_of(option) / 2))};
    const bool is_large = words_include(LARGE_JOBS, ' ', option->name);
    bool gave = false;
    for (size_t i = is_large ? 2 : 0; i < COUNT_OF(values) && !(i == 2 && gave); i++) {
        const char *unit = option->type == OPTION_BYTES ? "B" : "";
        gave |= outcome_of(arena, text_format(arena, "%s --%s=%.17g%s", line, option->name,
                                              values[i], unit))
                    .done;
    }
    return gave;
}

static bool has_row(const OptionRows *rows, const Option *option)
{
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].option == option) {
            return true;
        }
    }
    return false;
}

static void the_ends_of_every_range_give_a_result_or_a_message(void **state)
{
    Arena *arena = *state;
    OptionRows tried = {0};
    for (size_t i = 0; i < COUNT_OF(LINES); i++) {
        const StudyOutcome plain = outcome_of(arena, LINES[i]);
        if (!plain.done) {
            fail_msg("kvsim %s: %s", LINES[i], plain.said);
        }
        const OptionRows rows = rows_of(arena, LINES[i]);
        for (size_t k = 0; k < rows.count; k++) {
            const Option *option = rows.items[k].option;
            if (option_is_numeric(option) && !has_row(&tried, option) &&
                gives_a_result(arena, LINES[i], option)) {
                VECTOR_PUSH(arena, &tried, rows.items[k]);
            }
        }
    }
    const OptionRows all = options_select(arena, "*");
    for (size_t i = 0; i < all.count; i++) {
        if (option_is_numeric(all.items[i].option) && !has_row(&tried, all.items[i].option)) {
            fail_msg("add a line on which --%s gives a result", all.items[i].option->name);
        }
    }
}

static void values_past_the_range_are_refused_by_name(void **state)
{
    static const char *const values[] = {
        "-2", "1e19", "18446744073709551617", "1e999", "nan", "-inf", "", "1e-5e", "1 2"};
    Arena *arena = *state;
    const OptionRows all = options_select(arena, "*");
    for (size_t i = 0; i < all.count; i++) {
        const Option *option = all.items[i].option;
        Scenario *scenario = scenario_create(arena, all.items[i].group->name);
        for (size_t k = 0; option_is_numeric(option) && k < COUNT_OF(values); k++) {
            KvsimError error;
            if (scenario_set(scenario, option->name, values[k], &error)) {
                fail_msg("--%s takes '%s'", option->name, values[k]);
            }
            assert_contains(error.message, option->name);
        }
    }
}

static void of_two_options_that_replace_each_other_neither_is_passed_over(void **state)
{
    static const char line[] = "run --policy lru --preset chat --limit 6" GPU;
    Arena *arena = *state;
    const OptionRows rows = rows_of(arena, line);
    for (size_t i = 0; i < rows.count * rows.count; i++) {
        const Option *one = rows.items[i / rows.count].option;
        const Option *other = rows.items[i % rows.count].option;
        if (one->replaces == NULL || !words_include(one->replaces, ' ', other->name) ||
            !option_is_numeric(one) || !option_is_numeric(other)) {
            continue;
        }
        if (strcmp(one->name, "count") == 0 || strcmp(other->name, "count") == 0) {
            continue; /* with --duration, the first to be reached ends the workload */
        }
        const char *both = text_format(arena, "%s --%s=%.0f --%s=%.0f", line, one->name,
                                       MIN(top_of(one), 20), other->name, MIN(top_of(other), 20));
        const char *said = outcome_of(arena, both).said;
        if (strstr(said, one->name) == NULL) {
            fail_msg("kvsim %s says nothing of it: %s", both, said);
        }
    }
}

int main(void)
{
    gsl_set_error_handler_off();
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_ends_of_every_range_give_a_result_or_a_message),
        ARENA_TEST(values_past_the_range_are_refused_by_name),
        ARENA_TEST(of_two_options_that_replace_each_other_neither_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
