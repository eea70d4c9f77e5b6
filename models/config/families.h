/* The architectures that can be sized, and what each one's config.json leaves unsaid. */
#ifndef MODELS_CONFIG_FAMILIES_H
#define MODELS_CONFIG_FAMILIES_H

#include <stdint.h>

enum {
    TIED_BY_DEFAULT = 1 << 0,
    UNGATED_FEED = 1 << 1, /* two feed-forward matrices, not three */
    QKV_BIAS = 1 << 2,
    QK_NORM = 1 << 3,
    FOUR_NORMS = 1 << 4,
    GATED_QUERY = 1 << 5,   /* the query matrix also makes an output gate */
    OPT_IN_WINDOW = 1 << 6, /* `sliding_window` counts only with `use_sliding_window` */
    HAS_EXPERTS = 1 << 7,
    EXPERT_BIAS = 1 << 8,
    LATENT_ATTENTION = 1 << 9,
    DELTA_NET = 1 << 10, /* its other layers are gated linear attention */
    MAMBA_2 = 1 << 11,
    GEMMA_3_DEFAULTS = 1 << 12, /* its nested configs omit what equals the library's default */
    KIMI_DELTA = 1 << 13,       /* its other layers are Kimi's delta attention */
    INDEXER = 1 << 14,          /* DeepSeek's sparse attention */
    BLOCK_INDEXER = 1 << 15,    /* MiniMax's, which chooses whole blocks */
    COMPRESSED_ATTENTION = 1 << 16,
    CHUNKED_ATTENTION = 1 << 17, /* its local layers attend within chunks, and do not slide */
    ONE_SHARED_EXPERT = 1 << 18, /* unless the config says otherwise */
    SINGLE_BLOCKS = 1 << 19,     /* each layer is one mixer or one feed-forward block */
    SEARCHED_BLOCKS = 1 << 20,   /* `block_configs` gives each layer a shape of its own */
    FLOAT32_STATE = 1 << 21,
    WHOLE_QK_NORM = 1 << 22, /* queries and keys are normalized over all heads at once */
    STATE_LAYERS = DELTA_NET | MAMBA_2 | KIMI_DELTA
};

typedef struct {
    const char *model_type;
    unsigned traits;
    int32_t full_attention_period; /* every nth layer is full, unless the config says; 0 is all */
    int32_t head_dim;              /* where the default is not hidden_size / heads */
} ModelFamily;

/* By a config's `model_type`, or NULL. */
const ModelFamily *family_of_type(const char *model_type);
/* By an entry of its `architectures`, such as "Qwen3MoeForCausalLM", or NULL. */
const ModelFamily *family_of_architecture(const char *architecture);

#endif
