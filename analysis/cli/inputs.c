#include "analysis/cli/inputs.h"

#include <sys/stat.h>

static bool same_regular_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool is_output(const Option *option)
{
    return option->type == OPTION_PATH && (option->flags & OPTION_NO_ECHO) != 0;
}

static bool is_an_input(const Command *command, const Study *study, const char *path)
{
    const bool arguments_are_read = command->argument_options == NULL;
    for (size_t i = 0; arguments_are_read && i < study->argument_count; i++) {
        if (same_regular_file(path, study->arguments[i])) {
            return true;
        }
    }
    const OptionRows *rows = scenario_rows(study->scenario);
    for (size_t i = 0; i < rows->count; i++) {
        const Option *option = rows->items[i].option;
        if (is_output(option) || !option_may_name_file(option)) {
            continue;
        }
        size_t count = 0;
        const OptionValue *items = scenario_items(study->scenario, option->name, &count);
        for (size_t j = 0; j < count; j++) {
            if (items[j].text[0] == '/' && same_regular_file(path, items[j].text)) {
                return true;
            }
        }
    }
    return false;
}

bool spare_inputs(const Command *command, const Study *study, KvsimError *error)
{
    const OptionRows *rows = scenario_rows(study->scenario);
    for (size_t i = 0; i < rows->count; i++) {
        const Option *option = rows->items[i].option;
        const char *path = is_output(option) ? scenario_text(study->scenario, option->name) : NULL;
        if (path != NULL && is_an_input(command, study, path)) {
            return FAIL(error, "--%s would replace %s, which this command reads; name another file",
                        option->name, path);
        }
    }
    return true;
}
