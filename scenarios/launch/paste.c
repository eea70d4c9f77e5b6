#include "scenarios/launch/paste.h"

#include <string.h>
#include <strings.h>

#include "scenarios/parse/quantity.h"
#include "scenarios/parse/words.h"
#include "traces/text/yaml.h"

const char *paste_peek(const Paste *paste, const char *flag)
{
    for (size_t i = paste->flags.count; i-- > 0;) {
        const char *value = paste->flags.items[i].value;
        if (strcmp(paste->flags.items[i].name, flag) == 0) {
            return strcmp(value, "None") != 0 ? value : NULL;
        }
    }
    return NULL;
}

const char *paste_take(Paste *paste, const char *flag)
{
    for (size_t i = 0; i < paste->flags.count; i++) {
        paste->flags.items[i].taken |= strcmp(paste->flags.items[i].name, flag) == 0;
    }
    return paste_peek(paste, flag);
}

const char *paste_peek_member(const Paste *paste, const char *flag, const char *key)
{
    Arena *arena = paste->arena;
    for (size_t i = paste->flags.count; i-- > 0;) {
        const LaunchFlag *given = &paste->flags.items[i];
        cJSON *object = NULL;
        if (!flag_is_among(flag, given->name)) {
            continue;
        }
        if (given->keys != NULL && names_match(given->keys, key)) {
            return given->value;
        }
        if (given->keys == NULL &&
            json_parse(arena, flag, given->value, strlen(given->value), &object,
                       &(KvsimError){0}) &&
            json_at(object, key) != NULL && !cJSON_IsNull(json_at(object, key))) {
            return json_print(arena, json_at(object, key), false);
        }
    }
    return NULL;
}

bool paste_take_switch(Paste *paste, const char *flag)
{
    const char *value = paste_take(paste, flag);
    return value != NULL && strcasecmp(value, "false") != 0;
}

static bool check_expanded(const char *flag, const char *value, KvsimError *error)
{
    return value == NULL || value[0] != '$' ||
           FAIL(
               error,
               "--%s is '%.60s', a variable that the script does not set. Set it in a line before, "
               "as NAME=VALUE, or write the value in its place",
               flag, value);
}

bool paste_peek_number(const Paste *paste, const char *flag, double *value, KvsimError *error)
{
    const char *text = paste_peek(paste, flag);
    if (!check_expanded(flag, text, error)) {
        return false;
    }
    if (text == NULL || quantity_parse(OPTION_NUMBER, text, value, &(KvsimError){0}) ||
        quantity_parse_tokens(text, value, error)) {
        return true;
    }
    error_prefix(error, "--%s", flag);
    return false;
}

bool paste_take_number(Paste *paste, const char *flag, double *value, KvsimError *error)
{
    paste_take(paste, flag);
    return paste_peek_number(paste, flag, value, error);
}

void paste_take_all(Paste *paste, const char *flag)
{
    const size_t length = strlen(flag);
    for (size_t i = 0; i < paste->flags.count; i++) {
        const char *name = paste->flags.items[i].name;
        paste->flags.items[i].taken |=
            strncmp(name, flag, length) == 0 && (name[length] == '.' || name[length] == '\0');
    }
}

static void list_flag(Text *list, const char *name, size_t length)
{
    const char *item = text_format(list->arena, "--%.*s", (int)MIN(length, 80), name);
    const char *found = strstr(text_string(list), item);
    if (found == NULL || (found[strlen(item)] != ',' && found[strlen(item)] != '\0')) {
        text_add(list, "%s%s", list->length > 0 ? ", " : "", item);
    }
}

bool paste_take_modelled(Paste *paste, const char *flag, const char *modelled, const char *what,
                         KvsimError *error)
{
    const char *value = paste_take(paste, flag);
    if (value == NULL || words_include(modelled, ' ', value) || strcasecmp(value, "false") == 0) {
        return true;
    }
    const char *words =
        word_is_boolean(value) ? flag : text_format(paste->arena, "%s %.40s", flag, value);
    if (paste->use != LINE_OBSERVED) {
        return FAIL(error,
                    "--%s asks for %s, which is not modelled. Leave it out to replay the rest",
                    words, what);
    }
    notes_warn(paste->notes, "--%s asks for %s, which is not modelled, so it is left out.", words,
               what);
    return true;
}

/* The model is not checked here, since --model often stands in for a line's own. */
bool paste_set(Paste *paste, const char *flag, const char *option, const char *value,
               KvsimError *error)
{
    if (value == NULL) {
        return true;
    }
    if (scenario_option(paste->scenario, option, &(KvsimError){0}) == NULL) {
        list_flag(&paste->without_bearing, flag, strlen(flag));
        return true;
    }
    return (paste->kept != NULL && scenario_set_by_user(paste->kept, option)) ||
           ((strcmp(option, "model") == 0 || check_expanded(flag, value, error)) &&
            scenario_set(paste->scenario, option, value, error));
}

bool paste_set_number(Paste *paste, const char *flag, const char *option, double value,
                      KvsimError *error)
{
    return paste_set(paste, flag, option, text_format(paste->arena, "%.15g", value), error);
}

bool paste_rename(Paste *paste, const char *flag, const char *option, KvsimError *error)
{
    return paste_set(paste, flag, option, paste_take(paste, flag), error);
}

static bool pass_on_options(Paste *paste, KvsimError *error)
{
    for (size_t i = 0; i < paste->flags.count; i++) {
        const LaunchFlag *flag = &paste->flags.items[i];
        if (!flag->taken && flag_is_among(paste->dialect->flags.modelled, flag->name) &&
            flag->keys == NULL && option_find(flag->name) != NULL &&
            !paste_rename(paste, flag->name, flag->name, error)) {
            return false;
        }
    }
    return true;
}

/* Once for each run of them. The word itself may be a secret. */
static void warn_of_stray_word(const Paste *paste, size_t place)
{
    const char *before = place > 0 ? paste->flags.items[place - 1].name : "model";
    if (strcmp(before, STRAY_WORD) != 0) {
        notes_warn(paste->notes,
                   "A word after --%.*s belongs to no flag, and is left out. It may be a variable "
                   "that the script does not set, or a flag without its dashes.",
                   (int)MIN(strcspn(before, "."), 80), before);
    }
}

static void report_flags_left_out(Paste *paste)
{
    const FlagTable *table = &paste->dialect->flags;
    Text kernels = {.arena = paste->arena};
    Text not_modelled = {.arena = paste->arena};
    Text unknown = {.arena = paste->arena};
    for (size_t i = 0; i < paste->flags.count; i++) {
        const char *name = paste->flags.items[i].name;
        if (strcmp(name, STRAY_WORD) == 0) {
            warn_of_stray_word(paste, i);
            continue;
        }
        if (paste->flags.items[i].taken) {
            continue;
        }
        if (flag_is_among(table->modelled, name)) {
            list_flag(&not_modelled, name, strlen(name));
            continue;
        }
        list_flag(flag_is_among(table->not_modelled, name) ? &not_modelled
                  : flag_is_among(table->kernels, name)    ? &kernels
                  : flag_is_among(table->no_bearing, name) ? &paste->without_bearing
                                                           : &unknown,
                  name, strcspn(name, "."));
    }
    const char *engine = paste->dialect->name;
    if (paste->without_bearing.length > 0) {
        notes_add(paste->notes, "These %s flags have no bearing on the simulation: %s.", engine,
                  paste->without_bearing.bytes);
    }
    if (kernels.length > 0) {
        notes_add(paste->notes,
                  "These %s flags choose kernels, whose speed only a profile from `kvsim "
                  "calibrate` can tell: %s.",
                  engine, kernels.bytes);
    }
    if (not_modelled.length > 0) {
        notes_warn(paste->notes, "These %s flags matter but are not modelled: %s.", engine,
                   not_modelled.bytes);
    }
    if (unknown.length > 0) {
        notes_warn(paste->notes, "These %s flags are unknown to kvsim, and may matter: %s.", engine,
                   unknown.bytes);
    }
}

bool paste_apply(Paste *paste, KvsimError *error)
{
    paste->without_bearing = (Text){.arena = paste->arena};
    if (!paste->dialect->translate(paste, error) || !pass_on_options(paste, error)) {
        return false;
    }
    report_flags_left_out(paste);
    return true;
}

/* vLLM 0.19 and before pass over a key that is false, which leaves its default on. */
static bool read_config_file(Paste *paste, const char *path, KvsimError *error)
{
    const bool keeps_false =
        !words_include("vllm-0.19 vllm-v0", ' ', scenario_text(paste->scenario, "engine"));
    cJSON *documents = NULL;
    if (!yaml_read_file(paste->arena, path, &documents, error)) {
        error_prefix(error, "--config");
        return false;
    }
    if (cJSON_GetArraySize(documents) != 1 || !cJSON_IsObject(documents->child)) {
        return FAIL(error, "--config %s must hold one map from the flags' names to their values",
                    path);
    }
    const cJSON *config = documents->child;
    for (const cJSON *item = config->child; item != NULL && !keeps_false; item = item->next) {
        if (cJSON_IsFalse(item) && item->string != NULL && option_find(item->string) != NULL) {
            notes_warn(paste->notes,
                       "This vLLM passes over \"%s: false\" in a --config file, and so does kvsim.",
                       item->string);
        }
    }
    if (!flags_read_config(paste->arena, &paste->dialect->flags, config, keeps_false, &paste->flags,
                           error)) {
        error_prefix(error, "--config %s", path);
        return false;
    }
    return true;
}

bool paste_read(Paste *paste, const ShellWords *words, KvsimError *error)
{
    const FlagTable *table = &paste->dialect->flags;
    if (!flags_read(paste->arena, table, words->items, words->count, &paste->flags, error)) {
        return false;
    }
    const char *path = paste_peek(paste, "config");
    if (path != NULL) {
        paste->flags = (LaunchFlags){0};
        if (!read_config_file(paste, path, error) ||
            !flags_read(paste->arena, table, words->items, words->count, &paste->flags, error)) {
            return false;
        }
    }
    paste_take(paste, "config");
    return true;
}
