/* A model as one replica holds it: under which engine, on which GPUs, split how, in which types.
 *
 * A replica is `data_parallel_size` ranks, each a whole engine on TP x PP GPUs. Routed experts are
 * spread over the TP x DP GPUs of a stage; every other weight is repeated on each rank. */
#ifndef MODELS_DEPLOYMENT_H
#define MODELS_DEPLOYMENT_H

#include "models/gpu.h"
#include "models/llm.h"

typedef enum {
    ENGINE_VLLM,
    ENGINE_VLLM_0_19,
    ENGINE_VLLM_V0,
    ENGINE_SGLANG,
    ENGINE_TRTLLM
} EngineKind;

typedef struct {
    const Llm *llm; /* NULL where options stand in for it */
    const Gpu *gpu; /* NULL where only sizes are wanted */
    EngineKind engine;
    int32_t tensor_parallel_size, pipeline_parallel_size, data_parallel_size;
    int32_t decode_context_parallel_size; /* TP ranks that a request's tokens are spread over */
    bool enable_expert_parallel;          /* experts are spread whole, and not sliced */
    const char *dtype, *kv_cache_dtype;   /* resolved: never "auto" */
    double dtype_bytes, kv_element_bytes;
    double kv_scale_bytes;      /* beside each head's key and value */
    double state_element_bytes; /* of a recurrent state */
    WeightFormat weights; /* the checkpoint's main format, or one that replaces all of its own */
} Deployment;

/* One GPU, with no model yet. */
static inline Deployment deployment_of_one_gpu(const Gpu *gpu, EngineKind engine)
{
    return (Deployment){.gpu = gpu,
                        .engine = engine,
                        .tensor_parallel_size = 1,
                        .pipeline_parallel_size = 1,
                        .data_parallel_size = 1,
                        .decode_context_parallel_size = 1};
}

static inline int32_t deployment_gpus(const Deployment *deployment)
{
    return deployment->tensor_parallel_size * deployment->pipeline_parallel_size *
           deployment->data_parallel_size;
}

static inline bool deployment_is_vllm_v1(const Deployment *deployment)
{
    return deployment->engine == ENGINE_VLLM || deployment->engine == ENGINE_VLLM_0_19;
}

static inline bool deployment_is_vllm(const Deployment *deployment)
{
    return deployment_is_vllm_v1(deployment) || deployment->engine == ENGINE_VLLM_V0;
}

/* Of a GPU in the deployment's own type. Float32 runs outside the tensor cores. */
static inline double deployment_plain_flops(const Deployment *deployment)
{
    const double float32_slowdown = 16;
    return deployment->gpu->fp16_flops / (deployment->dtype_bytes > 2 ? float32_slowdown : 1);
}

/* "vLLM", "SGLang" or "TensorRT-LLM". */
const char *deployment_engine_name(const Deployment *deployment);

/* Resolves vLLM's --dtype, --quantization and --kv-cache-dtype, each of which may be "auto". */
bool deployment_set_types(Deployment *deployment, const char *dtype, const char *quantization,
                          const char *kv_cache_dtype, KvsimError *error);
bool deployment_set_kv_dtype(Deployment *deployment, const char *kv_cache_dtype, KvsimError *error);
/* Whether the engine takes this split, and the model's heads and layers divide among the GPUs. */
bool deployment_check_split(const Deployment *deployment, KvsimError *error);

/* Whether it asks for FP8 weights, or an FP8 KV cache, of a GPU that has no FP8 units. */
bool deployment_emulates_fp8_weights(const Deployment *deployment);
bool deployment_emulates_fp8_kv(const Deployment *deployment);

/* ---- What each GPU holds: shard.c ---- */

/* The format is that of the module's largest matrix, as this GPU can multiply it. */
typedef struct {
    double parameters, bytes;
    const char *format;
    WeightMath math;
    bool block_scales;
} ModuleShard;

typedef struct {
    ModuleShard modules[MODULE_COUNT];
    /* Of attention and of its indexer, before context parallelism spreads the tokens. In a
     * layer that compresses, they are of one entry. */
    double kv_bytes_per_token, index_bytes_per_token;
    int64_t state_bytes; /* per request */
} LayerShard;

/* What one GPU holds of one pipeline stage. */
typedef struct {
    int64_t layers;
    double dense_bytes, expert_bytes; /* of the layers' weights */
    double dense_parameters, expert_parameters;
    double embedding_bytes, head_bytes; /* tied ones are both given, and held once */
    int64_t weight_bytes;               /* all that is loaded */
    int64_t kv_bytes_per_token;         /* of every attention layer and indexer */
    int64_t sliding_bytes_per_token;    /* the part of that which is kept only for a window */
    int64_t state_bytes;                /* per request */
} Shard;

LayerShard deployment_layer(const Deployment *deployment, int64_t index);
/* The layers before a stage; for the stage after the last, all of them. */
int64_t deployment_first_layer(const Deployment *deployment, int32_t stage);
Shard deployment_shard(const Deployment *deployment, int32_t stage);
/* The model as its checkpoint holds it, unsplit. */
Shard deployment_whole(const Deployment *deployment);
/* How many of a rank's GPUs hold the same KV bytes: all of a stage's, for latent attention. */
int32_t deployment_kv_copies(const Deployment *deployment);

/* A GPU's slice of a feed-forward block that cuts across a square of weights with one scale, which
 * engines refuse. `width` is 0 if there is none. */
typedef struct {
    LayerModule module;
    int64_t width;
    int32_t scale_block;
} SplitScales;

SplitScales deployment_split_scales(const Deployment *deployment);

/* One GPU's share of a LoRA adapter on every matrix of the layers. */
int64_t deployment_adapter_bytes(const Deployment *deployment, int32_t rank);

#endif
