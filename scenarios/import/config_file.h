/* The YAML files that vLLM and SGLang take with --config. */
#ifndef SCENARIOS_IMPORT_CONFIG_FILE_H
#define SCENARIOS_IMPORT_CONFIG_FILE_H

#include "scenarios/import/launch_line.h"

/* A --config file, which a launch line may name by its path on the server. */
typedef struct {
    const char *source, *base_name;
    const cJSON *map;
    bool used;
} ServerConfigFile;

typedef VECTOR(ServerConfigFile) ServerConfigFiles;

/* Whether a YAML document is a --config file of vLLM or SGLang. */
bool config_file_is_known(Arena *arena, const cJSON *document);
/* For one that no launch line names. */
bool config_file_read(Server *server, const ServerConfigFile *config, KvsimError *error);

/* The one with the name in `path`, or else the only one; or NULL. */
ServerConfigFile *config_file_named(const ServerConfigFiles *configs, const char *path);
/* Adds its keys to a launch line, as flags. */
void config_file_add_flags(Server *server, LaunchLine *line, const ServerConfigFile *config);

#endif
