/* YAML, through libyaml, as cJSON that an arena owns.
 *
 * Plain scalars have the types that PyYAML gives them, since vLLM and SGLang read their files with
 * it: `off` is false and `8192` a number. Aliases and `<<` merges are expanded. A file past one of
 * the limits below is refused before it can use much time or memory. */
#ifndef TRACES_TEXT_YAML_H
#define TRACES_TEXT_YAML_H

#include "sim/base/json.h"

enum {
    YAML_MAX_MIB = 8,
    YAML_MAX_DEPTH = 64,
    YAML_MAX_ALIASES = 1000,
    YAML_MAX_VALUES = 500000 /* with aliases expanded */
};

/* `documents` is an array with an item for each document. `name` is for the message, which gives
 * the line and never the text. */
bool yaml_parse(Arena *arena, const char *name, const char *text, size_t length, cJSON **documents,
                KvsimError *error);
/* The same from a file, which may be gzipped or in UTF-16. */
bool yaml_read_file(Arena *arena, const char *path, cJSON **documents, KvsimError *error);

/* A scalar as it was written, whatever its type. NULL for a null, a list, a map or NULL. */
const char *yaml_text(const cJSON *value);
/* The number at a path, which Helm values often put in quotes. */
double yaml_number_at(const cJSON *object, const char *path, double if_absent);

#endif
