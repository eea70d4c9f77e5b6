#include "analysis/studies/compare/differences.h"

#include <string.h>

#include "analysis/common/provenance.h"
#include "analysis/render/values.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

enum {
    MAX_NAMED = 4,
    MAX_KEYS = 1000
};

typedef struct {
    Arena *arena;
    const cJSON *base, *candidate;
    cJSON *list;
} Differences;

static void add_difference(const Differences *found, const char *kind, const char *key,
                           const cJSON *base, const cJSON *candidate)
{
    cJSON *difference = json_add_object(found->arena, found->list, NULL);
    json_add_string(found->arena, difference, "kind", kind);
    json_add_string(found->arena, difference, "key", key);
    json_add_copy(found->arena, difference, "base", base);
    json_add_copy(found->arena, difference, "new", candidate);
}

static void compare_values(const Differences *found, const char *kind, const char *key,
                           const cJSON *base, const cJSON *candidate)
{
    Arena *arena = found->arena;
    if (strcmp(base != NULL ? json_print(arena, base, false) : "null",
               candidate != NULL ? json_print(arena, candidate, false) : "null") != 0) {
        add_difference(found, kind, key, base, candidate);
    }
}

/* A file counts by its content. An option that is newer than the result had its default. */
static const cJSON *setting_of(const cJSON *result, const cJSON *defaults, const char *key)
{
    const cJSON *const places[] = {json_at(result, "files"), json_at(result, "config"), defaults};
    const cJSON *value = NULL;
    for (size_t i = 0; value == NULL && i < COUNT_OF(places); i++) {
        value = cJSON_GetObjectItemCaseSensitive(places[i], key);
    }
    return value;
}

/* Of the keys in `config` that `done` lacks. */
static void compare_settings(const Differences *found, const cJSON *config, const cJSON *done,
                             const cJSON *defaults)
{
    for (const cJSON *item = cJSON_IsObject(config) ? config->child : NULL; item != NULL;
         item = item->next) {
        const char *key = item->string;
        if (cJSON_GetObjectItemCaseSensitive(done, key) == NULL &&
            cJSON_GetObjectItemCaseSensitive(config, key) == item &&
            !provenance_names_traffic(key) && !words_include("policy plugin", ' ', key)) {
            compare_values(found, "settings", key, setting_of(found->base, defaults, key),
                           setting_of(found->candidate, defaults, key));
        }
    }
}

static const cJSON *plugin_checksums(Arena *arena, const cJSON *result)
{
    Text text = {.arena = arena};
    const cJSON *plugins = json_at(result, "plugins");
    const cJSON *plugin = NULL;
    cJSON_ArrayForEach (plugin, plugins) {
        text_add(&text, "%s%s %s", text.length > 0 ? " and " : "",
                 json_string_at(plugin, "file", "?"), json_string_at(plugin, "checksum", "?"));
    }
    cJSON *holder = json_object(arena);
    json_add_string(arena, holder, "text", text.bytes);
    return holder->child;
}

static void find_differences(const Differences *found)
{
    Arena *arena = found->arena;
    const cJSON *base_config = json_at(found->base, "config");
    cJSON *defaults = json_object(arena);
    scenario_echo(arena, scenario_create(arena, "replay repeat cache"), defaults);
    compare_values(found, "trace", "checksum", json_at(found->base, "trace.checksum"),
                   json_at(found->candidate, "trace.checksum"));
    compare_settings(found, base_config, NULL, defaults);
    compare_settings(found, json_at(found->candidate, "config"), base_config, defaults);
    compare_values(found, "plugin", "plugin", plugin_checksums(arena, found->base),
                   plugin_checksums(arena, found->candidate));
}

/* NULL if there is none of that kind. */
static const char *describe(Arena *arena, const cJSON *list, const char *kind)
{
    Text text = {.arena = arena};
    size_t count = 0;
    const cJSON *difference = NULL;
    cJSON_ArrayForEach (difference, list) {
        const char *key = json_string_at(difference, "key", "");
        if (strcmp(json_string_at(difference, "kind", ""), kind) == 0 && count++ < MAX_NAMED) {
            text_add(&text, "%s%.40s %.60s, then %.60s", count > 1 ? "; " : "", key,
                     show_value(arena, key, json_at(difference, "base")),
                     show_value(arena, key, json_at(difference, "new")));
        }
    }
    if (count > MAX_NAMED) {
        text_add(&text, "; and %zu more", count - MAX_NAMED);
    }
    return text.bytes;
}

static bool is_allowed(const Scenario *options, const char *kind)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(options, "allow-different", &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(items[i].text, kind) == 0) {
            return true;
        }
    }
    return false;
}

bool differences_check(const Scenario *options, const cJSON *base, const cJSON *candidate,
                       cJSON *list, Notes *notes, KvsimError *error)
{
    static const char *const kinds[] = {"trace", "settings"};
    Arena *arena = notes->arena;
    if (cJSON_GetArraySize(json_at(base, "config")) > MAX_KEYS ||
        cJSON_GetArraySize(json_at(candidate, "config")) > MAX_KEYS) {
        return FAIL(error, "a config of more than %d keys is not one that kvsim wrote", MAX_KEYS);
    }
    find_differences(&(Differences){arena, base, candidate, list});
    Text refused = {.arena = arena};
    Text needed = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *detail = describe(arena, list, kinds[i]);
        if (detail != NULL) {
            text_add(&needed, "%s%s", needed.length > 0 ? "," : "", kinds[i]);
            notes_add(notes, "The results differ in their %s (%s).", kinds[i], detail);
        }
        if (detail != NULL && !is_allowed(options, kinds[i])) {
            text_add(&refused, "%stheir %s (%s)", refused.length > 0 ? " and " : "", kinds[i],
                     detail);
        }
    }
    const char *plugins = describe(arena, list, "plugin");
    if (plugins != NULL) {
        notes_add(notes, "The code on trial changed: %s.", plugins);
    }
    return refused.length == 0 ||
           FAIL(error, "the results differ in %.300s; run them alike, or pass --allow-different %s",
                refused.bytes, needed.bytes);
}
