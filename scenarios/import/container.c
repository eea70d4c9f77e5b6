#include "scenarios/import/container.h"

#include <fnmatch.h>
#include <string.h>

#include "scenarios/parse/words.h"
#include "traces/text/yaml.h"

enum {
    MAX_VARIABLES = 1000,
    MAX_SCRIPT_BYTES = 1 << 20
};

static const char NAME_LETTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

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
            name[strspn(name, NAME_LETTERS)] == '\0' && !may_be_secret(name)) {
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
        const size_t length = strspn(at + 2, NAME_LETTERS);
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

/* A list's words are each quoted, but for the script after a shell's -c. */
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
        text_add(script, "%s%s", *after_shell ? "\n" : " ",
                 *after_shell ? word : shell_quoted(arena, word));
        *after_shell = words_include("-c -lc -ec -xc -exc -ce", ' ', word);
    }
}

bool container_launch_line(Arena *arena, const cJSON *container, bool implied, LaunchLine *line,
                           bool *found, KvsimError *error)
{
    const cJSON *variables = variables_of(arena, container);
    const char *image = json_string_at(container, "image", "");
    const char *name = json_string_at(container, "name", "");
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
    const bool names_program = strstr(text_string(&words), "vllm ") != NULL ||
                               strstr(text_string(&words), "sglang") != NULL ||
                               strstr(text_string(&words), "vllm.entrypoints") != NULL ||
                               strstr(text_string(&words), "dynamo.vllm") != NULL;
    /* These images start vLLM themselves, and a patch may name no image. */
    const bool starts_vllm = implied || strstr(image, "vllm-openai") != NULL ||
                             strstr(image, "llm-d-cuda") != NULL ||
                             (image[0] == '\0' && words.length > 0 &&
                              words_include("vllm modelserver kserve-container", ' ', name));
    *found = false;
    if (!names_program && !starts_vllm) {
        return true;
    }
    ShellScript script;
    for (int with_program = !names_program; with_program <= starts_vllm && !*found;
         with_program++) {
        const char *text =
            text_format(arena, "%s%s%s %s", text_string(&assignments),
                        with_program ? "vllm serve" : "", text_string(&words),
                        with_program ? json_string_at(variables, "VLLM_ADDITIONAL_ARGS", "") : "");
        if (!shell_script_split(arena, text, &script, error)) {
            return false;
        }
        *found = launch_line_find(arena, &script, line);
    }
    line->variables = assignments.bytes;
    return true;
}
