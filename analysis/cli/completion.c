/* `completion`: a bash or zsh script, from the commands and the option table. Both shells run the
 * same table, which is in the syntax that they share. */
#include <string.h>

#include "analysis/cli/help.h"
#include "analysis/studies/list/list.h"
#include "scenarios/parse/words.h"

/* Given the words before the cursor, it sets `words`, and `files` if a file name may follow. */
#define TABLE_START                                                                                \
    "_kvsim_words() { # first word, second word, previous word, position\n"                        \
    "    words='' files=''\n"

static const char BASH_END[] =
    "_kvsim() {\n"
    "    local words files current=${COMP_WORDS[COMP_CWORD]}\n"
    "    _kvsim_words \"${COMP_WORDS[1]}\" \"${COMP_WORDS[2]-}\" \"${COMP_WORDS[COMP_CWORD-1]}\" "
    "\\\n"
    "        \"$COMP_CWORD\"\n"
    "    [[ $words == -* && $current != -* ]] && words=''\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
    "    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null || true\n"
    "    [[ -n $files ]] || compopt +o default 2>/dev/null || true\n"
    "}\n"
    "complete -o default -F _kvsim kvsim\n";

static const char ZSH_END[] =
    "_kvsim() {\n"
    "    local first=${words[2]} second=${words[3]} previous=${words[CURRENT-1]} offered files\n"
    "    () { local words; _kvsim_words \"$@\"; offered=$words } \\\n"
    "        \"$first\" \"$second\" \"$previous\" $((CURRENT - 1))\n"
    "    if [[ $offered == *'= ' ]]; then compadd -S '' -- ${=offered}\n"
    "    elif [[ $offered != -* || $PREFIX == -* ]]; then compadd -- ${=offered}; fi\n"
    "    [[ -z $files ]] || _files\n"
    "}\n"
    "if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _kvsim \"$@\"; "
    "else compdef _kvsim kvsim; fi\n";

/* Options whose values are the names in a `list`. */
static const struct {
    const char *option, *key;
    StudyFunction *list;
} LISTED[] = {{"gpu", "gpus", list_gpus},
              {"model", "models", list_models},
              {"policy", "policies", list_policies},
              {"router", "routers", list_routers},
              {"trace-format", "formats", list_formats}};

static bool add_listed_values(const Study *study, Text *script, KvsimError *error)
{
    for (size_t i = 0; i < COUNT_OF(LISTED); i++) {
        cJSON *list = NULL;
        if (!LISTED[i].list(study, &list, error)) {
            return false;
        }
        const cJSON *entries = json_at(list, LISTED[i].key);
        const cJSON *entry = NULL;
        text_add(script, "    --%s) words='", LISTED[i].option);
        cJSON_ArrayForEach (entry, entries) {
            text_add(script, "%s ", json_string_at(entry, "name", ""));
        }
        const bool takes_file = option_find(LISTED[i].option)->type == OPTION_NAME_OR_PATH;
        text_add(script, "'%s; return ;;\n", takes_file ? " files=1" : "");
    }
    return true;
}

static void add_keys(Text *script, const Option *overrides)
{
    const OptionRows rows = options_select(script->arena, overrides->choices);
    text_add(script, "    --%s) words='", overrides->name);
    for (size_t i = 0; i < rows.count; i++) {
        text_add(script, "%s= ", rows.items[i].option->name);
    }
    text_add(script, "'; return ;;\n");
}

static void add_choices(Text *script)
{
    const OptionRows rows = options_select(script->arena, "replay *");
    for (size_t i = 0; i < rows.count; i++) {
        const Option *option = rows.items[i].option;
        if (option->type == OPTION_OVERRIDES) {
            add_keys(script, option);
        } else if (option->choices != NULL) {
            text_add(script, "    --%s) words='", option->name);
            for (const char *letter = option->choices; *letter != '\0'; letter++) {
                text_add_bytes(script, *letter == '|' ? " " : letter, 1);
            }
            text_add(script, "'; return ;;\n");
        }
    }
}

static int first_word_length(const Command *command)
{
    return (int)strcspn(command->name, " ");
}

static void add_command_names(Text *script, const Command *const *commands, size_t count)
{
    Text firsts = {.arena = script->arena};
    for (size_t i = 0; i < count; i++) {
        const char *first =
            text_copy(script->arena, commands[i]->name, first_word_length(commands[i]));
        if (!words_include(text_string(&firsts), ' ', first)) {
            text_add(&firsts, " %s", first);
        }
    }
    text_add(script, "    [ \"$4\" != 1 ] || words='help%s'\n", text_string(&firsts));
    for (size_t i = 0; i < count; i++) {
        const char *name = commands[i]->name;
        const int length = first_word_length(commands[i]);
        if (name[length] != '\0') {
            text_add(script, "    [ \"$4 $1\" != '2 %.*s' ] || words=\"$words%s\"\n", length, name,
                     name + length);
        }
    }
    text_add(script, "    [ -z \"$words\" ] || return 0\n");
}

static void add_flags(Text *script, const Command *command)
{
    const bool one_word = strchr(command->name, ' ') == NULL;
    text_add(script, "    '%s%s'%s) words='--help", command->name, one_word ? " " : "",
             one_word ? "*" : "");
    const OptionRows rows = options_select(script->arena, command->options);
    for (size_t i = 0; i < rows.count; i++) {
        const Option *option = rows.items[i].option;
        text_add(script, " --%s", option->name);
        if (strstr(help_option_usage(script->arena, option), "[no-]") != NULL) {
            text_add(script, " --no-%s", option->name);
        }
    }
    text_add(script, "' ;;\n");
}

static bool write_completion(const Study *study, cJSON **result, KvsimError *error)
{
    const bool zsh = strcmp(study->arguments[0], "zsh") == 0;
    if (!zsh && strcmp(study->arguments[0], "bash") != 0) {
        return FAIL(error, "there is completion for bash and zsh, not for \"%.40s\"",
                    study->arguments[0]);
    }
    size_t count = 0;
    const Command *const *commands = commands_all(&count);
    Text script = {.arena = study->arena};
    text_add(&script, "%s" TABLE_START, zsh ? "#compdef kvsim\n" : "");
    add_command_names(&script, commands, count);
    text_add(&script, "    case $3 in\n");
    if (!add_listed_values(study, &script, error)) {
        return false;
    }
    add_choices(&script);
    text_add(&script, "    esac\n    files=1\n    case \"$1 $2\" in\n");
    for (size_t i = 0; i < count; i++) {
        add_flags(&script, commands[i]);
    }
    text_add(&script, "    esac\n}\n%s", zsh ? ZSH_END : BASH_END);
    *result = result_create(study->arena, "completion", NULL);
    json_add_string(study->arena, *result, "text", text_string(&script));
    return true;
}

const Command command_completion = {
    .name = "completion",
    .summary = "print a script that completes commands and options in a shell",
    .arguments = "bash|zsh",
    .examples = "source <(kvsim completion bash)\n",
    .options = "--json --quiet",
    .min_arguments = 1,
    .max_arguments = 1,
    .study = write_completion,
    .render = help_render_text,
};
