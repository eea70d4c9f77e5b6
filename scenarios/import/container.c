#include "scenarios/import/container.h"

#include <fnmatch.h>
#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/words.h"
#include "traces/text/yaml.h"

enum {
    MAX_VARIABLES = 1000
};

static bool may_be_secret(const char *name)
{
    static const char *const patterns[] = {"*TOKEN",   "*TOKEN_*", "*KEY*",
                                           "*SECRET*", "*PASS*",   "*CREDENTIAL*"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        found |= fnmatch(patterns[i], name, 0) == 0;
    }
    return found;
}

/* The variables that have plain values, as an object. Kubernetes lists {name, value}; Compose has a
 * map, or a list of NAME=VALUE. */
static const cJSON *variables_of(Arena *arena, const cJSON *container)
{
    const cJSON *env =
        json_at(container, json_at(container, "env") != NULL ? "env" : "environment");
    cJSON *variables = json_object(arena);
    int count = 0;
    for (const cJSON *item = env != NULL ? env->child : NULL; item != NULL && count < MAX_VARIABLES;
         item = item->next, count++) {
        const char *name = json_string_at(item, "name", item->string);
        const char *value = yaml_text(cJSON_IsObject(item) ? json_at(item, "value") : item);
        if (name == NULL && value != NULL && strchr(value, '=') != NULL) {
            name = text_copy(arena, value, strcspn(value, "="));
            value = strchr(value, '=') + 1;
        }
        if (name != NULL && value != NULL && name[0] != '\0' &&
            name[strspn(name, SHELL_NAME_LETTERS)] == '\0' && !may_be_secret(name)) {
            json_add_string(arena, variables, name, value);
        }
    }
    return variables;
}

/* Kubernetes fills in $(NAME) before any shell runs. */
static const char *with_variables(Arena *arena, const char *word, const cJSON *variables)
{
    Text text = {.arena = arena};
    for (const char *at = NULL;
         text.length < MAX_SCRIPT_BYTES && (at = strstr(word, "$(")) != NULL;) {
        const size_t length = strspn(at + 2, SHELL_NAME_LETTERS);
        char *name = text_copy(arena, at + 2, length);
        const char *value = at[2 + length] == ')' ? json_string_at(variables, name, NULL) : NULL;
        arena_free(name);
        text_add_bytes(&text, word, (size_t)(at - word));
        text_add(&text, "%s", value != NULL ? value : "$(");
        word = value != NULL ? at + length + 3 : at + 2;
    }
    text_add(&text, "%s", word);
    return text_string(&text);
}

/* A list's words are each quoted, but for the script after a shell's -c, and an item such as
 * "--max-num-seqs 8", which some charts pass through a shell. */
static void add_words(Text *script, const cJSON *words, const cJSON *variables, bool *after_shell)
{
    Arena *arena = script->arena;
    if (cJSON_IsString(words)) {
        text_add(script, " %s", with_variables(arena, words->valuestring, variables));
    }
    for (const cJSON *item = cJSON_IsArray(words) ? words->child : NULL;
         item != NULL && script->length < MAX_SCRIPT_BYTES; item = item->next) {
        const char *text = yaml_text(item);
        const char *word =
            with_variables(arena, text != NULL ? text : json_print(arena, item, false), variables);
        const bool has_its_value = strncmp(word, "--", 2) == 0 && word[strcspn(word, "= ")] == ' ';
        text_add(script, "%s%s", *after_shell ? "\n" : " ",
                 *after_shell || has_its_value ? word : shell_quoted(arena, word));
        *after_shell = words_include("-c -lc -ec -xc -exc -ce", ' ', word) ||
                       (*after_shell && strcmp(word, "--") == 0);
    }
}

/* An image's own program runs unless the manifest names another. Compose, whose services have no
 * "name", does that with "entrypoint", and calls the arguments "command". A patch may name no
 * image. */
static bool image_starts_vllm(const cJSON *container)
{
    const char *image = json_string_at(container, "image", "");
    const char *name = json_string_at(container, "name", NULL);
    const bool has_arguments =
        json_at(container, "args") != NULL || json_at(container, "command") != NULL;
    const bool is_compose = name == NULL && json_at(container, "args") == NULL;
    if (json_at(container, is_compose ? "entrypoint" : "command") != NULL ||
        strstr(image, "router") != NULL || strstr(image, "-sim") != NULL) {
        return false;
    }
    return strstr(image, "vllm-openai") != NULL || strstr(image, "llm-d-cuda") != NULL ||
           (has_arguments && (strstr(path_base(image), "vllm") != NULL ||
                              words_include(image[0] == '\0' ? "vllm modelserver kserve-container"
                                                             : "vllm modelserver",
                                            ' ', name != NULL ? name : "-")));
}

bool container_script(Arena *arena, const cJSON *container, bool implied, ShellScript *script,
                      const char **exports, KvsimError *error)
{
    const cJSON *variables = variables_of(arena, container);
    Text assignments = {.arena = arena};
    Text words = {.arena = arena};
    bool after_shell = false;
    for (const cJSON *item = variables->child; item != NULL; item = item->next) {
        text_add(&assignments, "export %s=%s\n", item->string,
                 shell_quoted(arena, item->valuestring));
    }
    add_words(&words, json_at(container, "entrypoint"), variables, &after_shell);
    add_words(&words, json_at(container, "command"), variables, &after_shell);
    add_words(&words, json_at(container, "args"), variables, &after_shell);
    if (words.length + assignments.length >= MAX_SCRIPT_BYTES) {
        return FAIL(error, "a container's command and variables are over the limit of 1 MiB");
    }
    *exports = assignments.bytes;
    *script = (ShellScript){0};
    const char *command = text_string(&words);
    /* Other containers' scripts are never parsed, so that none of them can fail the import. */
    if (text_names_an_engine(command)) {
        LaunchLine line = {0};
        if (!shell_script_split(arena,
                                text_format(arena, "%s%s", text_string(&assignments), command),
                                script, error)) {
            return false;
        }
        if (launch_line_find(arena, script, &line)) {
            return true;
        }
    }
    return !(implied || image_starts_vllm(container)) ||
           shell_script_split(arena,
                              text_format(arena, "%svllm serve%s %s", text_string(&assignments),
                                          command,
                                          json_string_at(variables, "VLLM_ADDITIONAL_ARGS", "")),
                              script, error);
}
