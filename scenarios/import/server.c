#include "scenarios/import/server.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "models/catalogue.h"
#include "scenarios/parse/files.h"
#include "sim/base/text.h"

enum {
    MAX_NAME_BYTES = 200,
    LAST_MINOR_OF_VLLM_0_19 = 19,
    FIRST_MINOR_OF_VLLM_V1 = 8
};

Server *server_create(Arena *arena)
{
    Server *server = ARENA_NEW(arena, Server);
    *server = (Server){.arena = arena,
                       .notes = {.arena = arena},
                       .served_names = json_object(arena),
                       .measured = json_object(arena)};
    return server;
}

/* ---- Settings ---- */

ServerSetting *server_setting(const Server *server, const char *key, bool of_prefillers)
{
    for (size_t i = 0; i < server->settings.count; i++) {
        ServerSetting *setting = &server->settings.items[i];
        if (setting->source.of_prefillers == of_prefillers && strcmp(setting->key, key) == 0) {
            return setting;
        }
    }
    return NULL;
}

double server_number(const Server *server, const char *key, double if_unset)
{
    const ServerSetting *setting = server_setting(server, key, false);
    return setting != NULL && cJSON_IsNumber(setting->value) ? setting->value->valuedouble
                                                             : if_unset;
}

const char *server_text(const Server *server, const char *key, const char *if_unset)
{
    const ServerSetting *setting = server_setting(server, key, false);
    return setting != NULL && cJSON_IsString(setting->value) ? setting->value->valuestring
                                                             : if_unset;
}

void server_set_json(Server *server, ServerSource source, const char *key, const cJSON *value)
{
    Arena *arena = server->arena;
    const ServerSetting fresh = {.key = key, .value = value, .source = source};
    ServerSetting *known = server_setting(server, key, source.of_prefillers);
    if (known == NULL) {
        VECTOR_PUSH(arena, &server->settings, fresh);
        return;
    }
    const bool fresh_wins = source.trust > known->source.trust;
    const ServerSetting winner = fresh_wins ? fresh : *known;
    const ServerSetting loser = fresh_wins ? *known : fresh;
    if (!cJSON_Compare(value, known->value, true) && loser.source.trust != TRUST_ASSUMED &&
        winner.source.trust != TRUST_USER) {
        notes_warn(&server->notes, "%s disagree on %s%s: %.200s against %.200s. %s.",
                   strcmp(winner.source.name, loser.source.name) == 0
                       ? text_format(arena, "Two parts of %s", winner.source.name)
                       : text_format(arena, "%s and %s", winner.source.name, loser.source.name),
                   source.of_prefillers ? "the prefillers' " : "", key,
                   json_print(arena, winner.value, false), json_print(arena, loser.value, false),
                   winner.source.trust > loser.source.trust
                       ? "The first is from the running server, and is used"
                       : "The first is used");
    }
    *known = (ServerSetting){key, winner.value, winner.source, known->from_launch_line};
}

static void set_from(Server *server, ServerSource source, const Scenario *scenario,
                     const Option *option)
{
    cJSON *holder = json_object(server->arena);
    scenario_echo_one(server->arena, scenario, option->name, holder, "value");
    server_set_json(server, source, option_key(server->arena, option), holder->child);
}

bool server_set(Server *server, ServerSource source, const char *option, const char *text,
                KvsimError *error)
{
    Arena *scratch = arena_child(server->arena);
    Scenario *scenario = scenario_create(scratch, "replay");
    const bool valid = scenario_set(scenario, option, text, error);
    if (valid) {
        set_from(server, source, scenario, option_find(option));
    } else {
        error_prefix(error, "%s", source.name);
    }
    arena_destroy(scratch);
    return valid;
}

bool server_set_number(Server *server, ServerSource source, const char *option, double value,
                       KvsimError *error)
{
    return server_set(server, source, option, text_format(server->arena, "%.15g", value), error);
}

void server_set_options(Server *server, ServerSource source, const Scenario *scenario)
{
    const OptionRows *rows = scenario_rows(scenario);
    for (size_t i = 0; i < rows->count; i++) {
        const Option *option = rows->items[i].option;
        if (scenario_set_by_user(scenario, option->name) && !(option->flags & OPTION_NO_ECHO) &&
            !option_is_named(option, "model")) {
            set_from(server, source, scenario, option);
            server_setting(server, option_key(server->arena, option), source.of_prefillers)
                ->from_launch_line |= source.trust != TRUST_USER;
        }
    }
}

void server_set_vllm_version(Server *server, ServerSource source, const char *version)
{
    version += version[0] == 'v';
    if (!text_starts_with(version, "0.") || strspn(version + 2, "0123456789") == 0) {
        return;
    }
    const long minor = strtol(version + 2, NULL, 10);
    const char *digits = text_copy(server->arena, version, MIN(strspn(version, "0123456789."), 16));
    if (server->version == NULL) {
        server->version = digits;
        server->version_source = source.name;
    } else if (strtol(server->version + 2, NULL, 10) != minor) {
        notes_warn(&server->notes, "%s and %s disagree on vLLM's version: %s against %s.",
                   server->version_source, source.name, server->version, digits);
        return;
    }
    source.of_prefillers = false;
    const ServerSetting *known = server_setting(server, "engine", false);
    if (known == NULL || known->source.trust == TRUST_ASSUMED ||
        !text_starts_with(server_text(server, "engine", ""), "vllm")) {
        server_set(server, source, "engine",
                   minor < FIRST_MINOR_OF_VLLM_V1     ? "vllm-v0"
                   : minor <= LAST_MINOR_OF_VLLM_0_19 ? "vllm-0.19"
                                                      : "vllm",
                   &(KvsimError){0});
    }
}

/* ---- The model ---- */

/* Without a URL's scheme, credentials and query, or the frame of Hugging Face's cache. */
static const char *plain_model_name(Arena *arena, const char *name)
{
    const char *scheme = strstr(name, "://");
    const char *user = strrchr(name, '@');
    const char *cached = strstr(name, "models--");
    name = user != NULL ? user + 1 : (scheme != NULL ? scheme + 3 : name);
    if (cached != NULL && cached >= name && strstr(cached + 8, "--") != NULL) {
        name = strstr(cached + 8, "--") + 2;
        return text_copy(arena, name, MIN(strcspn(name, "/?#"), (size_t)MAX_NAME_BYTES));
    }
    size_t length = MIN(strcspn(name, "?#"), (size_t)MAX_NAME_BYTES);
    while (length > 1 && name[length - 1] == '/') {
        length--;
    }
    return text_copy(arena, name, length);
}

const char *model_option_of(Arena *arena, const char *name)
{
    const char *plain = plain_model_name(arena, name);
    const char *after_owner = strstr(path_base(plain), "--"); /* a folder named owner--model */
    CatalogueEntry entry;
    if (catalogue_find(arena, CATALOGUE_LLMS, plain, &entry) ||
        catalogue_find(arena, CATALOGUE_LLMS,
                       after_owner != NULL ? after_owner + 2 : path_base(plain), &entry)) {
        return entry.name;
    }
    return plain[0] == '/' && access(path_join(arena, plain, "config.json"), R_OK) == 0 ? plain
                                                                                        : NULL;
}

bool server_has_model(const Server *server, const char *name)
{
    Arena *arena = server->arena;
    const char *plain = plain_model_name(arena, name);
    const char *option = model_option_of(arena, name);
    return server->model_name == NULL ||
           strcasecmp(path_base(plain), path_base(server->model_name)) == 0 ||
           cJSON_GetObjectItem(server->served_names, name) != NULL ||
           (option != NULL && strcmp(option, server_text(server, "model", "")) == 0);
}

/* "org/name", and not a folder or an alias, which may hold any model. */
static bool is_hub_name(const char *name)
{
    return name[0] != '/' && name[0] != '.' && strchr(name, '/') != NULL &&
           strchr(name, '/') == strrchr(name, '/');
}

bool server_set_model(Server *server, ServerSource source, const char *name, KvsimError *error)
{
    const char *plain = plain_model_name(server->arena, name);
    const char *option = source.trust == TRUST_USER ? name : model_option_of(server->arena, name);
    const ServerSetting *known = server_setting(server, "model", false);
    if (known != NULL && known->source.trust == TRUST_USER) {
        return true;
    }
    if (!server_has_model(server, name) && (option != NULL || is_hub_name(plain)) &&
        (known != NULL || is_hub_name(server->model_name))) {
        return FAIL(error,
                    "%s is of %s, but %s is of %s. Import each server on its own, or say which "
                    "model they run with --model",
                    server->model_source, server->model_name, source.name, plain);
    }
    if (server->model_name == NULL || (known == NULL && option != NULL)) {
        server->model_name = plain;
        server->model_source = source.name;
    }
    source.of_prefillers = false;
    return option == NULL || known != NULL || server_set(server, source, "model", option, error);
}

/* ---- What was assumed, and what is missing ---- */

void server_assume(Server *server, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    sentences_add(server->arena, &server->assumptions, format, values);
    va_end(values);
}

void server_lacks(Server *server, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    sentences_add(server->arena, &server->lacks, format, values);
    va_end(values);
}

/* ---- The scenario ---- */

/* The prefillers take the decoders' values unless told otherwise, so only differences are written.
 */
static void add_prefill(Arena *arena, const Server *server, cJSON *scenario)
{
    const Scenario *defaults = scenario_create(arena, "replay");
    cJSON *prefill = json_object(arena);
    for (size_t i = 0; i < server->settings.count; i++) {
        const ServerSetting *setting = &server->settings.items[i];
        const char *key = setting->key;
        if (scenario_option(defaults, text_format(arena, "prefill.%s", key), &(KvsimError){0}) ==
                NULL ||
            strcmp(key, "replicas") == 0) {
            continue;
        }
        if (setting->source.of_prefillers) {
            if (!cJSON_Compare(setting->value, json_at(scenario, key), true)) {
                json_add_copy(arena, prefill, key, setting->value);
            }
        } else if (setting->from_launch_line && server->roles[1].has_launch_line &&
                   server_setting(server, key, true) == NULL && strcmp(key, "engine") != 0) {
            scenario_echo_one(arena, defaults, key, prefill, key);
        }
    }
    if (prefill->child != NULL) {
        json_add_copy(arena, scenario, "prefill", prefill);
    }
}

cJSON *server_scenario(Arena *arena, const Server *server)
{
    cJSON *scenario = json_object(arena);
    for (size_t i = 0; i < server->settings.count; i++) {
        const ServerSetting *setting = &server->settings.items[i];
        if (!setting->source.of_prefillers) {
            json_add_copy(arena, scenario, setting->key, setting->value);
        }
    }
    if (json_at(scenario, "prefill_replicas") != NULL && json_at(scenario, "prefill") == NULL) {
        add_prefill(arena, server, scenario);
    }
    return scenario;
}
