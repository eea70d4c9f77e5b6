/* Policies from shared objects: --plugin. They stay loaded as long as the arena lasts. */
#ifndef SCENARIOS_FLEET_PLUGINS_H
#define SCENARIOS_FLEET_PLUGINS_H

#include "scenarios/parse/scenario.h"
#include "sim/policies/registry.h"

typedef struct {
    const char *path;
    uint64_t checksum; /* of the file's bytes */
} PluginFile;

typedef struct {
    const KvsimPlugin **loaded;
    PluginFile *files;
    int32_t count;
    Registry registry; /* the built-in parts and theirs */
} Plugins;

bool plugins_load(Arena *arena, const Scenario *scenario, Plugins *plugins, KvsimError *error);

/* Adds "plugins": [{"file", "checksum"}], if there are any. */
void plugins_describe(Arena *arena, const Plugins *plugins, cJSON *result);

#endif
