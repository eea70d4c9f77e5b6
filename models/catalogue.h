/* The models and GPUs that are compiled in. An entry is only text until someone parses it. */
#ifndef MODELS_CATALOGUE_H
#define MODELS_CATALOGUE_H

#include "sim/base/arena.h"

typedef enum {
    CATALOGUE_LLMS,
    CATALOGUE_GPUS
} Catalogue;

typedef struct {
    const char *name;
    const char *text; /* for llm_parse() or gpu_parse() */
    /* A quantized variant that the catalogue does not describe: all its matrices are assumed to be
     * in the format that its name ends with. */
    bool is_assumed;
    /* Where the name that was asked for may be another checkpoint of the same sizes, its name on
     * Hugging Face; otherwise NULL. */
    const char *hub_name;
} CatalogueEntry;

size_t catalogue_count(Catalogue catalogue);
CatalogueEntry catalogue_entry(Arena *arena, Catalogue catalogue, size_t index);

/* Also finds a name as people write it: "H100 SXM", "meta-llama/Llama-3.1-8B-Instruct"; and a
 * model's quantized variants, such as "Qwen/Qwen3-235B-A22B-FP8". */
bool catalogue_find(Arena *arena, Catalogue catalogue, const char *name, CatalogueEntry *entry);
/* The entry that a mistyped name may have meant, or several as "A or B"; or NULL. */
const char *catalogue_nearest(Arena *arena, Catalogue catalogue, const char *name);

#endif
