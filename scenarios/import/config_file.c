#include "scenarios/import/config_file.h"

#include <string.h>

#include "scenarios/launch/launch.h"
#include "scenarios/parse/files.h"

static bool has_sglang_keys(const cJSON *map)
{
    bool found = false;
    for (const cJSON *item = map->child; item != NULL; item = item->next) {
        found |= flag_is_sglang_only(item->string);
    }
    return found;
}

bool config_file_is_known(Arena *arena, const cJSON *document)
{
    if (!cJSON_IsObject(document) || json_at(document, "kind") != NULL ||
        json_at(document, "modelArtifacts") != NULL) {
        return false;
    }
    for (const cJSON *item = document->child; item != NULL; item = item->next) {
        const char *words[] = {text_format(arena, "--%.100s", item->string), "1"};
        if (!cJSON_IsObject(item) && vllm_flag_length(arena, words, COUNT_OF(words)) > 0) {
            return true;
        }
    }
    return has_sglang_keys(document);
}

void config_file_add_flags(Server *server, LaunchLine *line, const ServerConfigFile *config)
{
    const bool keeps_false =
        !line->is_sglang && strcmp(server_text(server, "engine", "vllm"), "vllm") == 0;
    for (const cJSON *item = config->map->child; item != NULL; item = item->next) {
        if (!keeps_false && !line->is_sglang && cJSON_IsFalse(item) &&
            option_find(item->string) != NULL) {
            notes_warn(&server->notes,
                       "%s: this vLLM passes over \"%s: false\" in a --config file, and so does "
                       "kvsim.",
                       config->source, item->string);
        }
    }
    launch_line_add_map(server->arena, line, config->map, keeps_false);
}

bool config_file_read(Server *server, const ServerConfigFile *config, KvsimError *error)
{
    LaunchLine line = {.source = {config->source, TRUST_MANIFEST, false},
                       .is_sglang = has_sglang_keys(config->map)};
    bool applied = false;
    config_file_add_flags(server, &line, config);
    return launch_line_apply(server, &line, &applied, error);
}

ServerConfigFile *config_file_named(const ServerConfigFiles *configs, const char *path)
{
    for (size_t i = 0; i < configs->count; i++) {
        if (strcmp(configs->items[i].base_name, path_base(path)) == 0) {
            return &configs->items[i];
        }
    }
    return configs->count == 1 ? configs->items : NULL;
}
