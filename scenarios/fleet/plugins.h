/* Policies and routers from shared objects: --plugin. They stay loaded as long as the arena lasts.
 */
#ifndef SCENARIOS_FLEET_PLUGINS_H
#define SCENARIOS_FLEET_PLUGINS_H

#include "scenarios/parse/scenario.h"
#include "sim/policies/registry.h"
#include "sim/routers/registry.h"

typedef struct {
    const char *path;
    uint64_t checksum; /* of the file's bytes */
} PluginFile;

typedef struct {
    PluginFile *files;
    int32_t count;
    const KvsimPlugin **policy_plugins;
    const KvsimRouterPlugin **router_plugins;
    int32_t policy_plugin_count, router_plugin_count;
    Registry registry;      /* the built-in policies and theirs */
    RouterRegistry routers; /* likewise */
} Plugins;

bool plugins_load(Arena *arena, const Scenario *scenario, Plugins *plugins, KvsimError *error);
void plugins_configure(const Plugins *plugins, KvsimConfig *config);

/* Adds "plugins": [{"file", "checksum"}], if there are any. */
void plugins_describe(Arena *arena, const Plugins *plugins, cJSON *result);

#endif
