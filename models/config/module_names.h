/* Finds the matrices that a checkpoint means by a module's name, a glob, or "re:" and a regular
 * expression. A name covers everything inside that module. */
#ifndef MODELS_CONFIG_MODULE_NAMES_H
#define MODELS_CONFIG_MODULE_NAMES_H

#include "models/llm.h"

typedef struct {
    Arena *arena;
    Llm *llm;
    int64_t comparisons; /* so far; limited, so that no config takes long */
} ModuleFinder;

/* Sets the format of each matrix that `pattern` covers, the output matrix included. */
bool modules_set_format(ModuleFinder *finder, const char *pattern, WeightFormat format,
                        KvsimError *error);
/* Sets that of every matrix of the layers that can have it. */
void modules_set_all_formats(Llm *llm, WeightFormat format);

#endif
