/* A language model's shape, read from a Hugging Face config.json: what each layer weighs and what
 * it keeps per token or per request. Counts are of numbers, not bytes, and for the whole model. */
#ifndef MODELS_LLM_H
#define MODELS_LLM_H

#include "models/weight_format.h"
#include "sim/base/arena.h"

typedef enum {
    MIXER_NONE,    /* a layer that is only a feed-forward block */
    MIXER_FULL,    /* attention over the whole context */
    MIXER_SLIDING, /* attention over the last `sliding_window` tokens */
    MIXER_STATE    /* Mamba or linear attention: a fixed state per request */
} MixerKind;

typedef struct {
    MixerKind mixer;
    int64_t kv_heads;         /* 1 for latent attention, which every GPU holds whole */
    int64_t kv_head_elements; /* key and value of one head for one token */
    int64_t state_elements;
    int64_t prefill_pair_flops, decode_pair_flops; /* for one token attending to another */

    /* Parameters, by how they are split among GPUs and whether they are quantized. */
    int64_t mixer_parameters;    /* matrices split evenly */
    int64_t kv_parameters;       /* matrices split by KV head */
    int64_t feed_parameters;     /* dense feed-forward matrices and shared experts */
    int64_t expert_parameters;   /* all routed experts */
    int64_t unscaled_parameters; /* norms, biases and routers: never split or quantized */
} LlmLayer;

typedef struct {
    const char *name;
    const char *model_type;
    LlmLayer *layers;
    int64_t layer_count;
    int64_t hidden_size, attention_heads, head_dim, vocab_size;
    int64_t max_position;   /* the longest context; 0 is unknown */
    int64_t sliding_window; /* 0 if no layer slides */
    int64_t feed_width;     /* of the widest dense feed-forward block */
    int64_t experts, experts_per_token, expert_width;
    int64_t tower_parameters; /* a vision encoder's */
    bool unsized_tower;       /* it has an encoder whose shape the config does not give */
    bool tied_embeddings;
    bool latent_attention;
    const char *dtype; /* as saved; NULL if the config does not say */
    WeightFormat weights;
} Llm;

/* Refuses, by name, an architecture that it cannot size. */
bool llm_parse(Arena *arena, const char *name, const char *text, size_t length, Llm *llm,
               KvsimError *error);

int64_t llm_parameters(const Llm *llm);
/* Those that one token passes through. */
int64_t llm_active_parameters(const Llm *llm);
int64_t llm_count_layers(const Llm *llm, MixerKind mixer);
/* Such as "48 layers, GQA, 8 of 128 experts". */
const char *llm_describe(Arena *arena, const Llm *llm);

#endif
