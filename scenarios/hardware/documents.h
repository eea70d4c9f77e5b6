/* Finds a model or a GPU: by its name in the catalogue, or by an absolute path. */
#ifndef SCENARIOS_HARDWARE_DOCUMENTS_H
#define SCENARIOS_HARDWARE_DOCUMENTS_H

#include "models/deployment.h"
#include "scenarios/parse/notes.h"

/* `overrides` may be NULL. The caller decides what to do about the model's `unread_` fields. */
bool load_llm(Arena *arena, const char *name, const cJSON *overrides, Llm **llm, Notes *notes,
              KvsimError *error);
/* Leaves the deployment as it is if `name` is NULL. */
bool load_gpu(Arena *arena, const char *name, Deployment *deployment, KvsimError *error);

#endif
