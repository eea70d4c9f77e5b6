#include "analysis/cli/arguments.h"

#include <string.h>

#include "analysis/cli/inputs.h"
#include "scenarios/launch/launch.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

enum {
    MAX_COMMANDS_NAMED = 3
};

typedef struct {
    const Option *option;
    const char *text;
} Flag;

typedef struct {
    Arena *arena;
    Scenario *scenario;
    VECTOR(Flag) flags;
    VECTOR(const char *) arguments;
    ShellWords vllm_flags; /* those that are no options, with their values */
} TypedLine;

/* The second word of a command whose first word is `first`, or NULL. */
static const char *subcommand_of(const Command *command, const char *first)
{
    const size_t length = strlen(first);
    return strncmp(command->name, first, length) == 0 && command->name[length] == ' '
               ? command->name + length + 1
               : NULL;
}

static bool fail_on_command(Arena *arena, Words words, KvsimError *error)
{
    const char *first = words.items[0];
    Nearest nearest = {.typed = first};
    Nearest nearest_second = {.typed = words.count > 1 ? words.items[1] : ""};
    Text seconds = {.arena = arena};
    size_t count = 0;
    const Command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++) {
        const char *name = commands[i]->name;
        const char *second = subcommand_of(commands[i], first);
        nearest_offer(&nearest, name);
        nearest_offer(&nearest, text_copy(arena, name, strcspn(name, " ")));
        if (second != NULL) {
            nearest_offer(&nearest_second, second);
            text_add(&seconds, "%s%s", seconds.length > 0 ? ", " : "", second);
        }
    }
    if (seconds.length > 0) {
        return FAIL(error, "'%s' takes one of %s%s", first, seconds.bytes,
                    did_you_mean(arena, "", nearest_second.name));
    }
    if (first[0] == '-' || strchr(first, '.') != NULL) {
        return FAIL(error, "a command comes first, as in: kvsim run %.60s", first);
    }
    return FAIL(error, "unknown command '%.60s'%s", first,
                nearest.name != NULL ? did_you_mean(arena, "", nearest.name)
                                     : "; kvsim --help lists them");
}

bool arguments_command(Arena *arena, Words *words, const Command **command, KvsimError *error)
{
    for (size_t used = MIN(words->count, 2); used > 0; used--) {
        *command =
            command_find(used == 1 ? words->items[0]
                                   : text_format(arena, "%s %s", words->items[0], words->items[1]));
        if (*command != NULL) {
            *words = (Words){words->items + used, words->count - used};
            return true;
        }
    }
    return fail_on_command(arena, *words, error);
}

static bool can_be_value(const Option *option, const char *word)
{
    return !text_starts_with(word, "--") ||
           words_include("vllm-args sglang-args", ' ', option->name);
}

/* A command that takes a vLLM line also takes its flags one by one. */
static bool read_vllm_flag(TypedLine *line, Words words, size_t *index)
{
    KvsimError not_taken;
    if (scenario_option(line->scenario, "vllm-args", &not_taken) == NULL) {
        return false;
    }
    const size_t length = vllm_flag_length(line->arena, words.items + *index, words.count - *index);
    for (size_t i = 0; i < length; i++) {
        VECTOR_PUSH(line->arena, &line->vllm_flags, words.items[*index + i]);
    }
    *index += length > 0 ? length - 1 : 0;
    return length > 0;
}

/* Adds to the error which commands do take the option, if they are few. */
static bool fail_with_its_commands(Arena *arena, const char *name, KvsimError *error)
{
    Text takers = {.arena = arena};
    size_t taker_count = 0;
    size_t count = 0;
    const Command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++) {
        if (scenario_option(scenario_create(arena, commands[i]->options), name, &(KvsimError){0}) !=
            NULL) {
            text_add(&takers, "%s`kvsim %s`", taker_count++ > 0 ? " or " : "", commands[i]->name);
        }
    }
    if (taker_count == 0 || taker_count > MAX_COMMANDS_NAMED) {
        return false;
    }
    return FAIL(error, "%s; give it to %s", text_format(arena, "%s", error->message), takers.bytes);
}

/* Reads the flag at `*index`, and moves past its value. */
static bool read_flag(TypedLine *line, Words words, size_t *index, KvsimError *error)
{
    const char *word = words.items[*index] + (words.items[*index][1] == '-' ? 2 : 1);
    const char *equals = strchr(word, '=');
    const char *name = text_copy(line->arena, word, strcspn(word, "="));
    const bool negated = (text_starts_with(name, "no-") || text_starts_with(name, "no_")) &&
                         option_find(name) == NULL;
    Flag flag = {scenario_option(line->scenario, negated ? name + 3 : name, error),
                 equals != NULL ? equals + 1 : NULL};
    if (flag.option == NULL) {
        return option_find(name) == NULL ? read_vllm_flag(line, words, index)
                                         : fail_with_its_commands(line->arena, name, error);
    }
    if (negated && (flag.option->type != OPTION_BOOL || flag.text != NULL)) {
        return FAIL(error, flag.text != NULL ? "--no-%s takes no value" : "--%s has no --no- form",
                    flag.option->name);
    }
    const bool spelled_out =
        !negated && *index + 1 < words.count && word_is_boolean(words.items[*index + 1]);
    if (flag.text == NULL && flag.option->type == OPTION_BOOL && !spelled_out) {
        flag.text = negated ? "false" : "true";
    } else if (flag.text == NULL) {
        if (*index + 1 == words.count || !can_be_value(flag.option, words.items[*index + 1])) {
            return FAIL(error, "--%s needs a value", flag.option->name);
        }
        flag.text = words.items[++*index];
    }
    VECTOR_PUSH(line->arena, &line->flags, flag);
    return true;
}

static bool read_words(TypedLine *line, Words words, KvsimError *error)
{
    bool flags_ended = false;
    for (size_t i = 0; i < words.count; i++) {
        if (!flags_ended && strcmp(words.items[i], "--") == 0) {
            flags_ended = true;
        } else if (flags_ended || !word_is_flag(words.items[i])) {
            VECTOR_PUSH(line->arena, &line->arguments, words.items[i]);
        } else if (!read_flag(line, words, &i, error)) {
            return false;
        }
    }
    return true;
}

static bool check_argument_count(const TypedLine *line, const Command *command, KvsimError *error)
{
    const size_t max = command->takes_scenario ? 1 : command->max_arguments;
    const char *usage = command->arguments != NULL ? command->arguments : "[options]";
    if (line->arguments.count > max) {
        return FAIL(error, "unexpected argument '%.60s'; usage: kvsim %s %s",
                    line->arguments.items[max], command->name, usage);
    }
    return line->arguments.count >= command->min_arguments ||
           FAIL(error, "an argument is missing; usage: kvsim %s %s", command->name, usage);
}

static bool load_scenario_file(const TypedLine *line, const char *path, KvsimError *error)
{
    const char *extension = strrchr(path, '.');
    if (extension != NULL && words_include(".csv|.jsonl|.gz|.tsv", '|', extension)) {
        return FAIL(error, "%s is not a scenario file; to replay it, write --trace before it",
                    path);
    }
    return scenario_load(line->scenario, path, error);
}

static bool unset_replaced_options(const TypedLine *line, KvsimError *error)
{
    for (size_t i = 0; i < line->flags.count; i++) {
        const char *replaces = line->flags.items[i].option->replaces;
        size_t count = 0;
        char **names = replaces != NULL ? text_split(line->arena, replaces, ' ', &count) : NULL;
        for (size_t j = 0; j < count; j++) {
            if (!scenario_set(line->scenario, names[j], NULL, error)) {
                return false;
            }
        }
    }
    return true;
}

static bool apply_arguments(const TypedLine *line, const Command *command, KvsimError *error)
{
    if (command->takes_scenario && line->arguments.count > 0) {
        return load_scenario_file(line, line->arguments.items[0], error) &&
               unset_replaced_options(line, error);
    }
    if (command->argument_options == NULL) {
        return true;
    }
    size_t count = 0;
    char **names = text_split(line->arena, command->argument_options, ' ', &count);
    for (size_t i = 0; i < MIN(count, line->arguments.count); i++) {
        if (!scenario_set(line->scenario, names[i], line->arguments.items[i], error)) {
            return false;
        }
    }
    return true;
}

static const char *last_flag(const TypedLine *line, const char *name)
{
    const char *text = NULL;
    for (size_t i = 0; i < line->flags.count; i++) {
        text =
            option_is_named(line->flags.items[i].option, name) ? line->flags.items[i].text : text;
    }
    return text;
}

/* As a flag, a line wins over the scenario file; as a key it yields to the file's other keys. */
static bool apply_launch_lines(const TypedLine *line, Notes *notes, KvsimError *error)
{
    const char *engine = last_flag(line, "engine");
    if (engine != NULL && !scenario_set(line->scenario, "engine", engine, error)) {
        return false;
    }
    const char *vllm = last_flag(line, "vllm-args");
    const char *sglang = last_flag(line, "sglang-args");
    const LineUse use = vllm != NULL || sglang != NULL ? LINE_WINS : LINE_YIELDS;
    if (use == LINE_YIELDS) {
        vllm = scenario_text(line->scenario, "vllm-args");
        sglang = scenario_text(line->scenario, "sglang-args");
    }
    if (vllm != NULL && sglang != NULL) {
        return FAIL(error, "--vllm-args and --sglang-args each describe the engine; give one");
    }
    return (vllm == NULL ||
            vllm_args_apply(line->arena, line->scenario, vllm, use, notes, error)) &&
           (sglang == NULL ||
            sglang_args_apply(line->arena, line->scenario, sglang, use, notes, error)) &&
           (line->vllm_flags.count == 0 ||
            vllm_flags_apply(line->arena, line->scenario, &line->vllm_flags, notes, error));
}

static bool adds_an_item(const TypedLine *line, size_t index)
{
    const Option *option = line->flags.items[index].option;
    for (size_t i = 0; i < index && (option->flags & OPTION_REPEATABLE) != 0; i++) {
        if (line->flags.items[i].option == option) {
            return true;
        }
    }
    return false;
}

static bool apply_flags(const TypedLine *line, KvsimError *error)
{
    for (size_t i = 0; i < line->flags.count; i++) {
        const Flag *flag = &line->flags.items[i];
        if (!(adds_an_item(line, i) ? scenario_add : scenario_set)(
                line->scenario, flag->option->name, flag->text, error)) {
            return false;
        }
    }
    return true;
}

bool arguments_parse(const Command *command, Words words, Study *study, Notes *notes,
                     KvsimError *error)
{
    TypedLine line = {.arena = study->arena,
                      .scenario = scenario_create(study->arena, command->options)};
    if (!read_words(&line, words, error) || !check_argument_count(&line, command, error) ||
        !apply_arguments(&line, command, error) || !apply_launch_lines(&line, notes, error) ||
        !apply_flags(&line, error) ||
        !prefill_args_apply(line.arena, line.scenario, notes, error)) {
        return false;
    }
    study->scenario = line.scenario;
    study->arguments = line.arguments.items;
    study->argument_count = line.arguments.count;
    return spare_inputs(command, study, error);
}
