/* The GPU that a manifest asks of its nodes. */
#ifndef SCENARIOS_IMPORT_GPU_LABEL_H
#define SCENARIOS_IMPORT_GPU_LABEL_H

#include "sim/base/json.h"

/* The value of a node's GPU label, from a selector or an affinity anywhere below; or NULL. */
const char *gpu_label_in(const cJSON *node);
/* The catalogue's name for it, or NULL. */
const char *gpu_of_label(Arena *arena, const char *label);

#endif
