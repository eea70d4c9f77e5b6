/* A model as one replica holds it: on which GPUs, split how, in which data types. */
#ifndef MODELS_DEPLOYMENT_H
#define MODELS_DEPLOYMENT_H

#include "models/gpu.h"
#include "models/llm.h"

typedef struct {
    const Llm *llm;
    const Gpu *gpu; /* NULL where only sizes are wanted */
    int32_t tensor_parallel_size, pipeline_parallel_size;
    const char *dtype, *kv_cache_dtype; /* resolved: never "auto" */
    double dtype_bytes, kv_element_bytes;
    WeightFormat weights;
} Deployment;

/* What one GPU holds of one pipeline stage. */
typedef struct {
    int64_t layers;
    double dense_bytes, expert_bytes; /* of the layers' weights */
    double dense_parameters, expert_parameters;
    double embedding_bytes, head_bytes; /* tied ones are both given, and held once */
    int64_t weight_bytes;               /* all that is loaded */
    int64_t kv_bytes_per_token;         /* of every attention layer */
    int64_t sliding_bytes_per_token;    /* the part of that in sliding-window layers */
    int64_t state_bytes;                /* per request */
} Shard;

/* Resolves vLLM's --dtype, --quantization and --kv-cache-dtype, each of which may be "auto". */
bool deployment_set_types(Deployment *deployment, const char *dtype, const char *quantization,
                          const char *kv_cache_dtype, KvsimError *error);
/* Whether the model's heads and layers divide among the GPUs. */
bool deployment_check_split(const Deployment *deployment, KvsimError *error);

/* Whether it asks for FP8 weights, or an FP8 KV cache, of a GPU that has no FP8 units. */
bool deployment_emulates_fp8_weights(const Deployment *deployment);
bool deployment_emulates_fp8_kv(const Deployment *deployment);

Shard deployment_shard(const Deployment *deployment, int32_t stage);
/* The model as if on one GPU. */
Shard deployment_whole(const Deployment *deployment);
/* One GPU's share of a LoRA adapter on every matrix of the layers. */
int64_t deployment_adapter_bytes(const Deployment *deployment, int32_t rank);

#endif
