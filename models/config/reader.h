/* A config.json being read into an Llm. Each file of this folder reads one side of the model. */
#ifndef MODELS_CONFIG_READER_H
#define MODELS_CONFIG_READER_H

#include "models/config/families.h"
#include "models/fields.h"
#include "models/llm.h"

/* Far above any real model, and low enough that no product of them overflows. */
enum {
    MAX_HEADS = 4096, /* experts too, and the size of a head */
    MAX_WIDTH = 1 << 18,
    MAX_VOCABULARY = 1 << 24,
    MAX_PREDICTION_LAYERS = 16,
    MAX_CONFIG_KEYS = 1024
};

/* The widths and counts of `llm` are read first. */
typedef struct {
    Arena *arena;
    Fields fields;
    const ModelFamily *family;
    Llm *llm;
} ConfigReader;

static inline bool has_trait(const ConfigReader *reader, unsigned trait)
{
    return (reader->family->traits & trait) != 0;
}

/* ---- reader.c: what the others share ---- */

typedef struct {
    bool holds[MAX_LAYERS];
} LayerSet;

/* The layers that a list names. Some configs count them from 1. */
LayerSet read_layer_numbers(Fields *fields, const char *key, int first_number);
/* A list with an item for each layer, or NULL. Items past those are of prediction layers. */
const cJSON *read_layer_list(ConfigReader *reader, const Fields *fields, const char *key);
/* The object under a key, to read like the config itself. close_section() passes a failure up. */
Fields open_section(ConfigReader *reader, const char *key);
void close_section(ConfigReader *reader, const Fields *section);

/* Notes a size that was not understood. The first is kept, and reading goes on. */
void note_unread_shape(ConfigReader *reader, const char *what);

/* Where the next matrices of a layer go. */
typedef struct {
    LlmLayer *layer;
    LayerModule module;
    const char *parents;
    int64_t copies; /* the number of experts, or 1 */
} ModuleBuilder;

void add_matrix(const ModuleBuilder *builder, const char *names, int64_t inputs, int64_t outputs,
                MatrixSplit split);

/* ---- The parts of a model ---- */

/* Fills `layers`, and the model's window and expert sizes. */
void layers_read(ConfigReader *reader);

/* These fill the mixer of a layer whose kind is set. */
void attention_read(ConfigReader *reader, int64_t index);
void attention_add_heads(ConfigReader *reader, LlmLayer *layer, int64_t kv_heads);
void state_layer_read(ConfigReader *reader, LlmLayer *layer);

void feeds_read_expert_sizes(ConfigReader *reader);
int64_t feeds_dense_width(ConfigReader *reader);
void feeds_add_dense(ConfigReader *reader, LlmLayer *layer, int64_t width);
void feeds_add_experts(ConfigReader *reader, LlmLayer *layer);
/* Gives every layer its feed-forward block, dense or of experts. */
void feeds_add_all(ConfigReader *reader);

/* Sets the unread shape and `doubtful_key` from the keys that nothing looked up. */
void unread_keys_check(ConfigReader *reader);

#endif
