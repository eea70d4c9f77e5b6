/* The launch line of a container in a manifest. */
#ifndef SCENARIOS_IMPORT_CONTAINER_H
#define SCENARIOS_IMPORT_CONTAINER_H

#include "scenarios/import/launch_line.h"

/* Adds the server's arguments to the line, with the container's own variables filled in. Sets
 * `*found` unless it runs something else. With `implied`, a chart supplies the program. */
bool container_launch_line(Arena *arena, const cJSON *container, bool implied, LaunchLine *line,
                           bool *found, KvsimError *error);

#endif
