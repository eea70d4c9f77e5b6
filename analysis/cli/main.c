/* The program: finds the command, runs its study, and delivers the result. */
#include <gsl/gsl_errno.h>
#include <signal.h>
#include <string.h>

#include "analysis/cli/arguments.h"
#include "analysis/cli/console.h"
#include "analysis/cli/help.h"
#include "analysis/cli/report.h"
#include "analysis/common/outputs.h"
#include "scenarios/parse/words.h"

enum {
    EXIT_DONE = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_INPUT = 2
};

typedef struct {
    Words words;
    int exit_code;
} Invocation;

static Outputs *_Atomic unfinished_outputs;

static void die_cleanly(int signal_number)
{
    const Outputs *outputs = unfinished_outputs;
    if (outputs != NULL) {
        outputs_abandon(outputs);
    }
    console_clear_progress();
    raise(signal_number);
}

static void handle_signals(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU};
    const struct sigaction action = {.sa_handler = die_cleanly, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction inherited;
        if (sigaction(fatal[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(fatal[i], &action, NULL);
        }
    }
    signal(SIGXFSZ, SIG_IGN); /* the write then fails, and says why */
}

/* Some commands give --out a meaning of their own. */
static const char *result_path(const Scenario *scenario)
{
    const OptionRows *rows = scenario_rows(scenario);
    for (size_t i = 0; i < rows->count; i++) {
        if (strcmp(rows->items[i].group->name, "output") == 0 &&
            option_is_named(rows->items[i].option, "out")) {
            return scenario_text(scenario, "out");
        }
    }
    return NULL;
}

static void print_notes(Arena *arena, const Notes *notes)
{
    for (size_t i = 0; i < notes->notes.count; i++) {
        console_note(arena, notes->notes.items[i]);
    }
    for (size_t i = 0; i < notes->warnings.count; i++) {
        console_warn(arena, notes->warnings.items[i], "");
    }
}

static void print_warnings(Arena *arena, const cJSON *result, const char *printed)
{
    const cJSON *warnings = json_at(result, "warnings");
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, warnings) {
        if (cJSON_IsString(warning)) {
            console_warn(arena, warning->valuestring, printed);
        }
    }
}

static const char *text_to_print(const Command *command, const Study *study, const cJSON *result)
{
    Arena *arena = study->arena;
    if (outputs_use_standard_output(study->outputs)) {
        return "";
    }
    if (scenario_bool(study->scenario, "json")) {
        return text_format(arena, "%s\n", json_print(arena, result, true));
    }
    Page page = console_page(arena, stdout);
    if (command->render != NULL) {
        command->render(&page, result);
    }
    return text_string(&page.text);
}

/* --out and --html are opened first, so that a bad path is found before the work and not after it.
 */
static bool study_and_save(const Command *command, const Study *study, cJSON **result,
                           KvsimError *error)
{
    const char *path = result_path(study->scenario);
    FILE *file = NULL;
    if (path != NULL && !outputs_open(study->outputs, path, &file, error)) {
        return false;
    }
    const bool result_is_printed = outputs_use_standard_output(study->outputs);
    const char *page_path = scenario_text(study->scenario, "html");
    FILE *page = NULL;
    if (page_path != NULL && !outputs_open(study->outputs, page_path, &page, error)) {
        return false;
    }
    const bool done = command->study(study, result, error);
    console_clear_progress();
    if (!done) {
        return false;
    }
    if (scenario_bool(study->scenario, "json") && !result_is_printed &&
        outputs_use_standard_output(study->outputs)) {
        return FAIL(error, "--json cannot share standard output with a file; use --out for it");
    }
    if (file != NULL) {
        fprintf(file, "%s\n", json_print(study->arena, *result, true));
    }
    if (page != NULL && !report_write(study->arena, &(StoredResult){"", *result}, 1, page, error)) {
        return false;
    }
    return outputs_close(study->outputs, error);
}

static bool run_command(Arena *arena, const Command *command, Invocation *invocation,
                        KvsimError *error)
{
    Study study = {.arena = arena, .outputs = outputs_create(arena)};
    Notes notes = {.arena = arena};
    if (!arguments_parse(command, invocation->words, &study, &notes, error)) {
        return false;
    }
    const bool quiet = scenario_bool(study.scenario, "quiet");
    if (!quiet) {
        print_notes(arena, &notes);
        study.progress = console_progress(arena);
    }
    unfinished_outputs = study.outputs;
    cJSON *result = NULL;
    if (!study_and_save(command, &study, &result, error)) {
        return false;
    }
    const char *printed = text_to_print(command, &study, result);
    if (!quiet) {
        print_warnings(arena, result, printed);
    }
    invocation->exit_code =
        cJSON_IsFalse(json_at(result, "passed")) ? EXIT_CHECK_FAILED : EXIT_DONE;
    /* Last of all that can fail but the printing, so that an error replaces no file. */
    return outputs_commit(study.outputs, error) && console_print(printed, error);
}

static bool has_flag(Words words, const char *spellings)
{
    for (size_t i = 0; i < words.count && strcmp(words.items[i], "--") != 0; i++) {
        if (words_include(spellings, ' ', words.items[i])) {
            return true;
        }
    }
    return false;
}

static bool print_help(Arena *arena, Words words, KvsimError *error)
{
    Page page = console_page(arena, stdout);
    const Command *command = NULL;
    if (words.count == 0 || words.items[0][0] == '-') {
        help_overview(&page, "");
    } else if (arguments_command(arena, &words, &command, error)) {
        help_command(&page, command);
    } else if (!help_overview(&page, text_format(arena, "%s ", words.items[0]))) {
        return false;
    }
    return console_print(text_string(&page.text), error);
}

static bool dispatch(Arena *arena, void *context, KvsimError *error)
{
    Invocation *invocation = context;
    Words *words = &invocation->words;
    if (words->count == 0) {
        Page page = console_page(arena, stderr);
        help_overview(&page, "");
        fputs(text_string(&page.text), stderr);
        invocation->exit_code = EXIT_BAD_INPUT;
        return true;
    }
    if (strcmp(words->items[0], "help") == 0) {
        return print_help(arena, (Words){words->items + 1, words->count - 1}, error);
    }
    if (has_flag(*words, "--help -h")) {
        return print_help(arena, *words, error);
    }
    if (has_flag(*words, "--version")) {
        return console_print("kvsim " KVSIM_VERSION "\n", error);
    }
    const Command *command = NULL;
    return arguments_command(arena, words, &command, error) &&
           run_command(arena, command, invocation, error);
}

static bool print_error(Arena *arena, void *message, KvsimError *error)
{
    (void)error;
    fprintf(stderr, "kvsim: %s\n", terminal_safe(arena, message));
    return true;
}

int main(int argc, char **argv)
{
    gsl_set_error_handler_off();
    handle_signals();
    Invocation invocation = {.words = {(const char *const *)argv + 1, (size_t)MAX(argc, 1) - 1}};
    KvsimError error = {.message = "out of memory"};
    Arena *arena = arena_create();
    const bool done = arena != NULL && arena_try(arena, dispatch, &invocation, &error);
    console_clear_progress();
    const Outputs *outputs = unfinished_outputs;
    if (outputs != NULL) {
        outputs_abandon(outputs);
        unfinished_outputs = NULL;
    }
    arena_destroy(arena);
    if (!done && !arena_run(print_error, error.message, &(KvsimError){0})) {
        fputs("kvsim: out of memory\n", stderr);
    }
    return done ? invocation.exit_code : EXIT_BAD_INPUT;
}
