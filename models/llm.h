/* A language model's shape, read from a Hugging Face config.json: what each layer weighs and what
 * it keeps per token or per request. Counts are of numbers, not bytes, and for the whole model. */
#ifndef MODELS_LLM_H
#define MODELS_LLM_H

#include "models/weight_format.h"
#include "sim/base/arena.h"

/* How a layer mixes tokens. */
typedef enum {
    MIXER_NONE,    /* a layer that is only a feed-forward block */
    MIXER_FULL,    /* attention over the whole context */
    MIXER_SLIDING, /* attention over the last `sliding_window` tokens */
    MIXER_CHUNKED, /* attention within a chunk of `sliding_window` tokens */
    MIXER_STATE    /* Mamba or linear attention: a fixed state per request */
} MixerKind;

typedef enum {
    MODULE_MIXER,  /* the projections of attention, of its indexer, or of a state layer */
    MODULE_FEED,   /* a dense feed-forward block, or what all tokens pass beside their experts */
    MODULE_EXPERTS /* routed experts */
} LayerModule;

enum {
    MODULE_COUNT = MODULE_EXPERTS + 1,
    MAX_LAYERS = 1024,
    MAX_LAYER_MATRICES = 24
};

/* The matrix that expands a latent into keys and values. */
#define LATENT_EXPANSION "kv_b_proj"

/* How tensor parallelism divides a matrix. */
typedef enum {
    SPLIT_EVENLY,
    SPLIT_BY_KV_HEAD, /* until each GPU has one head, which is then repeated */
    SPLIT_NEVER
} MatrixSplit;

typedef struct {
    LayerModule module;
    /* What checkpoints call it and the module around it: spellings between spaces. A matrix with
     * no names is never quantized. */
    const char *parents, *names;
    int64_t inputs, outputs; /* of one expert, in MODULE_EXPERTS */
    MatrixSplit split;
    WeightFormat format; /* as the checkpoint stores it */
} LlmMatrix;

typedef struct {
    MixerKind mixer;
    int64_t heads;            /* query heads, or a state layer's value heads */
    int64_t kv_heads;         /* 1 for latent attention, which every GPU holds whole */
    int64_t kv_head_elements; /* key and value of one head for one token */
    bool shares_kv;           /* it reads an earlier layer's KV, and keeps none */
    bool norms_queries;       /* and keys */
    bool norms_across_heads;  /* which under tensor parallelism takes an all-reduce */
    int64_t prefill_pair_flops, decode_pair_flops; /* for one token attending to another */

    /* Sparse attention. An indexer scores every entry of the context, and attention then reads
     * only the best. A layer with no indexer of its own reuses an earlier layer's choice. */
    int64_t topk_tokens;       /* entries that attention reads; 0 is all */
    int64_t index_entry_bytes; /* the indexer's key for one entry, whole on every GPU */
    int64_t index_pair_flops;  /* for one token scoring one entry */
    /* Above 0, the layer keeps one entry for this many tokens, and also attends to the last
     * `sliding_window` tokens as they are. */
    int64_t compress_ratio;

    /* A state layer keeps a recurrent state, and the last inputs of a convolution. */
    int64_t state_elements, conv_channels, conv_kernel;

    LlmMatrix matrices[MAX_LAYER_MATRICES];
    int32_t matrix_count;
    int64_t parameters[MODULE_COUNT]; /* of those matrices, with all experts */
    int64_t unscaled_parameters;      /* norms, biases and routers: never split or quantized */
} LlmLayer;

/* The parts of a config that options can make up for. */
typedef enum {
    LLM_SHAPE,
    LLM_QUANTIZATION,
    LLM_KV_DTYPE,
    LLM_STATE_DTYPE,
    LLM_PART_COUNT
} LlmPart;

typedef struct {
    const char *name;
    const char *hub_name; /* on Hugging Face, if the config gives it; otherwise NULL */
    const char *model_type;
    LlmLayer *layers;
    int64_t layer_count;
    int64_t hidden_size, attention_heads, head_dim, vocab_size;
    int64_t max_position;     /* the longest context; 0 is unknown */
    int64_t rotary_positions; /* rows of its tables of rotary embeddings */
    int64_t sliding_window;   /* or the chunk of chunked attention; 0 if no layer has either */
    int64_t feed_width;       /* of the widest dense feed-forward block */
    int64_t experts, experts_per_token, expert_width;
    int64_t expert_hidden_size; /* what experts take and give: hidden_size, or a smaller latent */
    int64_t draft_layers;       /* its own multi-token prediction layers, which are not counted */
    int64_t tower_parameters;   /* a vision encoder's */
    int64_t
        tower_peak_elements; /* its activations on the largest image; 0 if images are of one size */
    int64_t layer_embedding_parameters; /* further tables, with a slice for each layer */
    bool unsized_tower;                 /* it has an encoder whose shape the config does not give */
    bool tied_embeddings;
    bool latent_attention;
    int32_t kernel_block_size;  /* the only block size that its attention kernels take; 0 is any */
    int64_t state_chunk_tokens; /* of a Mamba scan, which can save a state at each; otherwise 0 */
    const char *dtype;          /* as saved; NULL if the config does not say */
    const char *state_dtype;    /* of the recurrent state; NULL is the model's dtype */
    const char *kv_cache_dtype; /* what the checkpoint asks for; NULL is nothing */
    WeightFormat weights;       /* the format of most of its parameters */
    WeightFormat head_format;   /* of the output matrix */
    /* For each part, what in the config was not understood, or NULL. A plain default stands in. */
    const char *unread[LLM_PART_COUNT];
    /* A key that may change a size and was passed over, or NULL. */
    const char *doubtful_key;
} Llm;

/* Parses a config.json as Python writes it. */
bool llm_parse_config(Arena *arena, const char *name, const char *text, size_t length,
                      cJSON **config, KvsimError *error);
/* Merges keys into a config, as vLLM's --hf-overrides does. */
void llm_override_config(Arena *arena, cJSON *config, const cJSON *overrides);
/* `quantization` is the hf_quant_config.json beside the config, or NULL. Fails on a config that
 * makes no sense. One that is only partly understood sets `unread`. */
bool llm_read(Arena *arena, const cJSON *config, const cJSON *quantization, Llm *llm,
              KvsimError *error);
/* Parses and reads a config, and refuses by name whatever it does not understand. */
bool llm_parse(Arena *arena, const char *name, const char *text, size_t length, Llm *llm,
               KvsimError *error);

/* Whether a format for the whole model covers the matrix. */
static inline bool llm_format_applies(const Llm *llm, const LlmMatrix *matrix,
                                      const WeightFormat *format)
{
    return matrix->names != NULL &&
           (!format->experts_only || llm->experts == 0 || matrix->module == MODULE_EXPERTS);
}

int64_t llm_parameters(const Llm *llm);
/* Those that one token passes through. */
int64_t llm_active_parameters(const Llm *llm);
int64_t llm_count_layers(const Llm *llm, MixerKind mixer);
bool llm_has_sparse_attention(const Llm *llm);
bool llm_compresses_kv(const Llm *llm);
/* Such as "48 layers, GQA, 8 of 128 experts". */
const char *llm_describe(Arena *arena, const Llm *llm);

#endif
