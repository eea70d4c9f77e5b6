#include "scenarios/fleet/plugins.h"

#include <dlfcn.h>
#include <string.h>

#include "scenarios/parse/files.h"
#include "sim/base/hash.h"

#define HOW_TO_BUILD "build it with: cc -shared -fPIC -I FOLDER_OF_KVSIM_HEADERS FILE.c -o FILE.so"

/* The loader maps a file without looking at its length, and dies at the first missing page. A
 * 64-bit ELF file ends with its section table, whose place is in the header. */
static bool is_cut_short(const Text *file)
{
    enum {
        TABLE_PLACE_AT = 40
    };
    uint64_t table_at = 0;
    if (file->length < TABLE_PLACE_AT + sizeof table_at ||
        memcmp(file->bytes, "\177ELF\2", 5) != 0) {
        return false;
    }
    memcpy(&table_at, file->bytes + TABLE_PLACE_AT, sizeof table_at);
    return table_at > file->length;
}

static bool take_checksum(Arena *arena, PluginFile *file, KvsimError *error)
{
    if (strcmp(file->path, "-") == 0) {
        return FAIL(error, "--plugin needs a file, not standard input");
    }
    Arena *scratch = arena_child(arena);
    Text bytes = {.arena = scratch};
    const bool ok = file_read(scratch, file->path, &bytes, error) &&
                    (!is_cut_short(&bytes) ||
                     FAIL(error, "%s is cut short; build or copy it again", file->path));
    file->checksum = ok ? hash_text(text_string(&bytes), bytes.length) : 0;
    arena_destroy(scratch);
    return ok;
}

static void unload(void *library)
{
    dlclose(library);
}

static bool open_plugin(Arena *arena, const char *path, Plugins *plugins, KvsimError *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return FAIL(error, "cannot load the plugin: %s; " HOW_TO_BUILD, dlerror());
    }
    const KvsimPlugin *policies = dlsym(arena_defer(arena, unload, library), "kvsim_plugin");
    const KvsimRouterPlugin *routers = dlsym(library, "kvsim_router_plugin");
    if (policies != NULL) {
        plugins->policy_plugins[plugins->policy_plugin_count++] = policies;
    }
    if (routers != NULL) {
        plugins->router_plugins[plugins->router_plugin_count++] = routers;
    }
    return policies != NULL || routers != NULL ||
           FAIL(error,
                "%s is no plugin: it must define `const KvsimPlugin kvsim_plugin`, or use "
                "KVSIM_ROUTER_PLUGIN()",
                path);
}

static bool fill_registries(Arena *arena, Plugins *plugins, KvsimError *error)
{
    return registry_load(arena, plugins->policy_plugins, plugins->policy_plugin_count,
                         &plugins->registry, error) &&
           routers_load(arena, plugins->router_plugins, plugins->router_plugin_count,
                        &plugins->routers, error);
}

bool plugins_load(Arena *arena, const Scenario *scenario, Plugins *plugins, KvsimError *error)
{
    size_t count = 0;
    const OptionValue *paths = scenario_items(scenario, "plugin", &count);
    *plugins = (Plugins){.files = ARENA_ARRAY(arena, PluginFile, count),
                         .count = (int32_t)count,
                         .policy_plugins = ARENA_ARRAY(arena, const KvsimPlugin *, count),
                         .router_plugins = ARENA_ARRAY(arena, const KvsimRouterPlugin *, count)};
    for (size_t i = 0; i < count; i++) {
        PluginFile *file = &plugins->files[i];
        file->path = paths[i].text;
        if (!take_checksum(arena, file, error) || !open_plugin(arena, file->path, plugins, error)) {
            return false;
        }
        if (!fill_registries(arena, plugins, error)) {
            error_prefix(error, "%s", file->path);
            return false;
        }
    }
    return count > 0 || fill_registries(arena, plugins, error);
}

void plugins_configure(const Plugins *plugins, KvsimConfig *config)
{
    config->plugins = plugins->policy_plugins;
    config->plugin_count = plugins->policy_plugin_count;
    config->router_plugins = plugins->router_plugins;
    config->router_plugin_count = plugins->router_plugin_count;
}

void plugins_describe(Arena *arena, const Plugins *plugins, cJSON *result)
{
    cJSON *list = plugins->count > 0 ? json_add_array(arena, result, "plugins") : NULL;
    for (int32_t i = 0; i < plugins->count; i++) {
        cJSON *entry = json_add_object(arena, list, NULL);
        json_add_string(arena, entry, "file", path_base(plugins->files[i].path));
        json_add_string(arena, entry, "checksum", checksum_text(arena, plugins->files[i].checksum));
    }
}
