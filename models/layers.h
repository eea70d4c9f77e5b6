/* Works out a model's layers from its config: which kind each is, and what it holds. */
#ifndef MODELS_LAYERS_H
#define MODELS_LAYERS_H

#include "models/families.h"
#include "models/fields.h"
#include "models/llm.h"

/* Far above any real model, and low enough that no product of them overflows. */
enum {
    MAX_LAYERS = 1024,
    MAX_HEADS = 4096, /* experts too, and the size of a head */
    MAX_WIDTH = 1 << 18,
    MAX_VOCABULARY = 1 << 24
};

/* A config being read into `llm`, whose widths and counts are already there. */
typedef struct {
    Fields fields;
    const ModelFamily *family;
    Llm *llm;
} ConfigReader;

static inline bool has_trait(const ConfigReader *reader, unsigned trait)
{
    return (reader->family->traits & trait) != 0;
}

/* Fills `layers`, and the model's window and expert sizes. */
void layers_read(ConfigReader *reader);

/* A layer of that kind, with no feed-forward block yet. */
LlmLayer mixer_read(ConfigReader *reader, MixerKind mixer);

#endif
