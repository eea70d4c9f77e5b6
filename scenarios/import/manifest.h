/* What was meant to run: Kubernetes and KServe manifests, Helm values, Compose files, --config
 * files and shell scripts. */
#ifndef SCENARIOS_IMPORT_MANIFEST_H
#define SCENARIOS_IMPORT_MANIFEST_H

#include "scenarios/import/server.h"

/* A --config file, which a launch line may name by its path on the server. */
typedef struct {
    const char *source, *base_name;
    const cJSON *map;
    bool used;
} ServerConfigFile;

typedef VECTOR(ServerConfigFile) ServerConfigFiles;

/* Whether a YAML document is a --config file of vLLM or SGLang. */
bool manifest_is_config(Arena *arena, const cJSON *document);
/* For one that no launch line names. */
bool manifest_read_config(Server *server, const ServerConfigFile *config, KvsimError *error);

/* Each sets `*found` if the file describes a server or a router. */
bool manifest_read(Server *server, const char *name, const cJSON *documents,
                   ServerConfigFiles *configs, bool *found, KvsimError *error);
bool manifest_read_script(Server *server, const char *name, const char *text,
                          ServerConfigFiles *configs, bool *found, KvsimError *error);

#endif
