/* Works out a model's layers from its config: which kind each is, and what it holds. */
#ifndef MODELS_LAYERS_H
#define MODELS_LAYERS_H

#include "models/families.h"
#include "models/fields.h"
#include "models/llm.h"

/* Far above any real model, and low enough that no product of them overflows. */
enum {
    MOST_LAYERS = 1024,
    MOST_HEADS = 4096, /* experts too, and the size of a head */
    MOST_WIDTH = 1 << 18,
    MOST_VOCABULARY = 1 << 24
};

/* A config being read into `llm`, whose widths and counts are already there. */
typedef struct {
    Fields fields;
    const Family *family;
    Llm *llm;
} Reading;

static inline bool has_trait(const Reading *reading, unsigned trait)
{
    return (reading->family->traits & trait) != 0;
}

/* Fills `layers`, and the model's window and expert sizes. */
void layers_read(Reading *reading);

/* A layer of that kind, with no feed-forward block yet. */
LlmLayer mixer_read(Reading *reading, Mixer mixer);

#endif
