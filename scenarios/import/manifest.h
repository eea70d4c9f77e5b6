/* What was meant to run: Kubernetes and KServe manifests, Helm values, Compose files and shell
 * scripts. */
#ifndef SCENARIOS_IMPORT_MANIFEST_H
#define SCENARIOS_IMPORT_MANIFEST_H

#include "scenarios/import/config_file.h"

/* Each sets `*found` if the file describes a server or a router. */
bool manifest_read(Server *server, const char *name, const cJSON *documents,
                   ServerConfigFiles *configs, bool *found, KvsimError *error);
bool manifest_read_script(Server *server, const char *name, const char *text,
                          ServerConfigFiles *configs, bool *found, KvsimError *error);

#endif
