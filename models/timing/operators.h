/* What one GPU of a replica does in a step, counted by operator: kernels, bytes and FLOPs, through
 * all pipeline stages. These are facts of the deployment. How fast they run is in efficiency.inc.
 */
#ifndef MODELS_TIMING_OPERATORS_H
#define MODELS_TIMING_OPERATORS_H

#include "models/deployment.h"

/* The engines whose kernels and front ends differ. */
typedef enum {
    RUNTIME_VLLM,
    RUNTIME_SGLANG,
    RUNTIME_TRTLLM,
    RUNTIME_COUNT
} Runtime;

/* How a matrix product is done. */
typedef enum {
    PRODUCT_PLAIN,
    PRODUCT_WIDENED,      /* quantized weights, widened to the model's dtype inside the kernel */
    PRODUCT_8_BIT,        /* FP8 or INT8 */
    PRODUCT_BLOCK_SCALED, /* FP8 with a scale for each block of a matrix */
    PRODUCT_4_BIT,
    PRODUCT_COUNT
} ProductKind;

/* Times at the datasheet's rates. */
typedef struct {
    double read_s[PRODUCT_COUNT];  /* of all the weights */
    double token_s[PRODUCT_COUNT]; /* one token's products */
} Products;

/* Times at the datasheet's rates, for one token of context or one pair of tokens. */
typedef struct {
    double read_s, decode_pair_s, prefill_pair_s;
} Attention;

/* One kind of collective. Times are for one token in all of them, at the links' nominal rates. */
typedef struct {
    double count, count_across_nodes;
    double token_s;
} Collectives;

/* The engine's settings that change how a step runs. */
typedef struct {
    bool async_scheduling;
    int32_t graph_tokens; /* of the largest CUDA graph; 0 is eager mode */
    bool dual_batch_overlap;
} StepSettings;

typedef struct {
    Runtime runtime;
    GpuVendor vendor;
    bool blackwell, pcie;
    bool lacks_flash_attention; /* which needs Ampere or later */
    StepSettings settings;
    bool graphs_take_prefills;

    double kernels;
    Products dense, experts;
    double logits_s;      /* one request's product with the output matrix */
    double hidden_pass_s; /* one token's hidden state, read or written once in every layer */
    double activation_s;  /* one token's traffic between the products of feed-forward blocks */

    double widened_expert_layers;
    double expert_share;   /* of the experts, those that one token uses */
    double expert_width;   /* of one GPU's slice of an expert */
    double permute_pass_s; /* one token's copies for its experts, moved once */
    double expert_spread;  /* the busiest GPU's expected excess, if routing were independent */
    int32_t expert_ranks;

    Attention growing, bounded; /* the second stops growing at `bounded_tokens` */
    double bounded_tokens;
    double state_s; /* one request's recurrent state, read and written */

    int32_t tensor_parallel_size;
    Collectives all_reduces, exchanges, sends; /* exchanges with experts; sends between stages */
    double one_shot_token_s; /* the all-reduces, if each GPU sent all of it to every peer */
    double gather_token_s;   /* exchanges without expert parallelism, for a token of any rank */
} Operators;

Runtime runtime_of(const Deployment *deployment);
/* As --engine names it. */
const char *runtime_name(Runtime runtime);

Operators operators_of(const Deployment *deployment, const StepSettings *settings);

#endif
