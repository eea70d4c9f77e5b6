/* Helm charts and Kubernetes operators, which supply the server's program and make flags of their
 * own keys. Private to the reader of manifests. */
#ifndef SCENARIOS_IMPORT_OPERATORS_H
#define SCENARIOS_IMPORT_OPERATORS_H

#include "scenarios/import/manifest.h"

typedef struct {
    Server *server;
    const char *name;
    ServerConfigFiles *configs;
    int servers, embedded_documents;
    double pods[2];   /* by role */
    cJSON *groups[2]; /* by role, the names of those counted so far, as keys */
    bool found;
    KvsimError *error;
} ManifestReader;

/* What a container takes from the objects around it. */
typedef struct {
    double replicas; /* NaN if none says */
    bool of_prefillers, is_pod;
    const char *group; /* a Deployment's name, or a port: another one means further replicas */
    const char *model, *gpu;
    double gpus; /* that the container asks for, or 0 */
    const cJSON *parallelism;
    const cJSON *flags; /* that a chart makes of its values, as a --config map */
} Surroundings;

/* Sets `*known` if the object is KServe's, llm-d's or the production stack's, and reads it. */
bool operators_read(ManifestReader *reader, const cJSON *node, Surroundings around, bool *known);

/* In manifest.c. With `implied`, the container need not name vLLM. */
bool manifest_read_container(ManifestReader *reader, const cJSON *container, bool implied,
                             Surroundings around);

#endif
