/* The command of a container in a manifest. */
#ifndef SCENARIOS_IMPORT_CONTAINER_H
#define SCENARIOS_IMPORT_CONTAINER_H

#include "scenarios/import/launch_line.h"

/* What the container runs, with its own variables filled in; empty if that is plainly no server or
 * router. With `implied`, a chart supplies vLLM. `*exports` sets those variables, or is NULL. */
bool container_script(Arena *arena, const cJSON *container, bool implied, ShellScript *script,
                      const char **exports, KvsimError *error);

#endif
