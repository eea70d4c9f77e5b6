#include "models/deployment.h"

#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"

static bool is(const char *text, const char *word)
{
    return text != NULL && strcmp(text, word) == 0;
}

/* vLLM serves a float32 checkpoint in 16 bits unless it is told otherwise. */
static bool set_dtype(Deployment *deployment, const char *dtype, KvsimError *error)
{
    const bool has_bfloat16 = deployment->gpu == NULL || deployment->gpu->has_bfloat16;
    if (is(dtype, "auto")) {
        dtype = has_bfloat16 && !is(deployment->llm->dtype, "float16") ? "bfloat16" : "float16";
    }
    dtype = is(dtype, "half") ? "float16" : is(dtype, "float") ? "float32" : dtype;
    if (is(dtype, "bfloat16") && !has_bfloat16) {
        return FAIL(error, "%s has no bfloat16; use --dtype float16", deployment->gpu->name);
    }
    deployment->dtype = dtype;
    deployment->dtype_bytes = is(dtype, "float32") ? 4 : 2;
    return true;
}

static bool set_weights(Deployment *deployment, const char *quantization, KvsimError *error)
{
    const WeightFormat *saved = &deployment->llm->weights;
    deployment->weights = *saved;
    if (is(quantization, "auto")) {
        return true;
    }
    if (is(quantization, "compressed-tensors") || is(quantization, "modelopt")) {
        return saved->bits > 0 ||
               FAIL(error,
                    "--quantization %s takes its format from the checkpoint, and %s is not "
                    "quantized; name a format, such as fp8",
                    quantization, deployment->llm->name);
    }
    WeightFormat asked;
    if (!weight_format_named(quantization, &asked, error)) {
        return false;
    }
    deployment->weights = is(asked.name, saved->name) ? *saved : asked;
    return true;
}

/* DeepSeek's own format: 512 bytes of latent, four 4-byte scales and 64 16-bit rotary values. */
enum {
    DS_MLA_ELEMENTS = 576,
    DS_MLA_BYTES = 656
};

static bool set_kv_dtype(Deployment *deployment, const char *kv_cache_dtype, KvsimError *error)
{
    const Llm *llm = deployment->llm;
    deployment->kv_cache_dtype = is(kv_cache_dtype, "auto") ? deployment->dtype : kv_cache_dtype;
    if (is(kv_cache_dtype, "fp8_ds_mla")) {
        deployment->kv_element_bytes = (double)DS_MLA_BYTES / DS_MLA_ELEMENTS;
        return (llm->latent_attention && llm->layers[0].kv_head_elements == DS_MLA_ELEMENTS) ||
               FAIL(error,
                    "--kv-cache-dtype fp8_ds_mla needs DeepSeek's latent attention; use fp8");
    }
    deployment->kv_element_bytes = strncmp(kv_cache_dtype, "fp8", 3) == 0      ? 1
                                   : is(deployment->kv_cache_dtype, "float32") ? 4
                                                                               : 2;
    return true;
}

bool deployment_set_types(Deployment *deployment, const char *dtype, const char *quantization,
                          const char *kv_cache_dtype, KvsimError *error)
{
    if (!set_dtype(deployment, dtype, error) || !set_weights(deployment, quantization, error)) {
        return false;
    }
    deployment->weights.experts_only &= deployment->llm->experts > 0;
    return set_kv_dtype(deployment, kv_cache_dtype, error);
}

static bool lacks_fp8_units(const Deployment *deployment)
{
    return deployment->gpu != NULL && deployment->gpu->fp8_flops == 0;
}

bool deployment_emulates_fp8_weights(const Deployment *deployment)
{
    return lacks_fp8_units(deployment) && is(deployment->weights.name, "fp8");
}

bool deployment_emulates_fp8_kv(const Deployment *deployment)
{
    return lacks_fp8_units(deployment) && deployment->kv_element_bytes < 2;
}

bool deployment_check_split(const Deployment *deployment, KvsimError *error)
{
    const Llm *llm = deployment->llm;
    const int32_t ranks = deployment->tensor_parallel_size;
    if (llm->attention_heads % ranks != 0) {
        return FAIL(error, "--tensor-parallel-size %d must divide the %lld attention heads of %s",
                    ranks, (long long)llm->attention_heads, llm->name);
    }
    for (int64_t i = 0; i < llm->layer_count; i++) {
        const int64_t heads = llm->layers[i].kv_heads;
        if (heads > 0 && heads % ranks != 0 && ranks % heads != 0) {
            return FAIL(error,
                        "--tensor-parallel-size %d must divide the %lld KV heads of %s, or be a "
                        "multiple of them",
                        ranks, (long long)heads, llm->name);
        }
    }
    return deployment->pipeline_parallel_size <= llm->layer_count ||
           FAIL(error, "--pipeline-parallel-size %d is more than the %lld layers of %s",
                deployment->pipeline_parallel_size, (long long)llm->layer_count, llm->name);
}

/* The layers before a stage. Those left over go one each to the stages just before the last. */
static int64_t first_layer(const Deployment *deployment, int32_t stage)
{
    const int64_t layers = deployment->llm->layer_count;
    const int64_t stages = deployment->pipeline_parallel_size;
    const int64_t first_with_extra = stages - 1 - layers % stages;
    return stage * (layers / stages) + MAX(0, MIN(stage, stages - 1) - first_with_extra);
}

/* With more GPUs than KV heads, each GPU still holds one. */
static void add_layer(const Deployment *deployment, const LlmLayer *layer, Shard *shard)
{
    const int32_t ranks = deployment->tensor_parallel_size;
    const WeightFormat *weights = &deployment->weights;
    const double plain_bytes = deployment->dtype_bytes;
    const double packed_bytes = weights->bits > 0 ? weights->bits / 8 : plain_bytes;
    const int64_t kv_heads = layer->kv_heads > 0 ? MAX(1, layer->kv_heads / ranks) : 0;
    const double mixer =
        (double)layer->mixer_parameters / ranks +
        (double)layer->kv_parameters * share_of((double)kv_heads, (double)layer->kv_heads);
    const double dense = mixer + (double)layer->feed_parameters / ranks;
    const double plain = weights->experts_only ? dense : mixer * weights->plain_attention_share;
    const double experts = (double)layer->expert_parameters / ranks;
    shard->layers++;
    shard->dense_parameters += dense;
    shard->expert_parameters += experts;
    shard->dense_bytes +=
        (dense - plain) * packed_bytes + (plain + (double)layer->unscaled_parameters) * plain_bytes;
    shard->expert_bytes += experts * packed_bytes;
    const int64_t kv_bytes =
        llround((double)(kv_heads * layer->kv_head_elements) * deployment->kv_element_bytes);
    shard->kv_bytes_per_token += kv_bytes;
    shard->sliding_bytes_per_token += layer->mixer == MIXER_SLIDING ? kv_bytes : 0;
    shard->state_bytes += llround((double)layer->state_elements * plain_bytes / ranks);
}

Shard deployment_shard(const Deployment *deployment, int32_t stage)
{
    const Llm *llm = deployment->llm;
    Shard shard = {0};
    for (int64_t i = first_layer(deployment, stage); i < first_layer(deployment, stage + 1); i++) {
        add_layer(deployment, &llm->layers[i], &shard);
    }
    const bool first = stage == 0;
    const bool last = stage == deployment->pipeline_parallel_size - 1;
    const double bytes_per_rank = deployment->dtype_bytes / deployment->tensor_parallel_size;
    const double table_bytes = (double)(llm->vocab_size * llm->hidden_size) * bytes_per_rank;
    shard.embedding_bytes = first ? table_bytes : 0;
    shard.head_bytes = last ? table_bytes : 0;
    const double tables_bytes = llm->tied_embeddings ? MAX(shard.embedding_bytes, shard.head_bytes)
                                                     : shard.embedding_bytes + shard.head_bytes;
    const double tower_bytes = first ? (double)llm->tower_parameters * bytes_per_rank : 0;
    const double norm_bytes = last ? (double)llm->hidden_size * deployment->dtype_bytes : 0;
    shard.weight_bytes =
        llround(shard.dense_bytes + shard.expert_bytes + tables_bytes + tower_bytes + norm_bytes);
    return shard;
}

Shard deployment_whole(const Deployment *deployment)
{
    Deployment whole = *deployment;
    whole.tensor_parallel_size = 1;
    whole.pipeline_parallel_size = 1;
    return deployment_shard(&whole, 0);
}

/* An adapter adds rank x (inputs + outputs) to a matrix. The side that is as wide as the hidden
 * size is held whole on each GPU, and the other is split. Routed experts are left unadapted. */
int64_t deployment_adapter_bytes(const Deployment *deployment, int32_t rank)
{
    const Llm *llm = deployment->llm;
    const double hidden = (double)llm->hidden_size;
    double elements = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        const LlmLayer *layer = &llm->layers[i];
        const int matrices = (layer->mixer_parameters > 0 ? 2 : 0) +
                             (layer->kv_parameters > 0 ? 2 : 0) +
                             (layer->feed_parameters > 0 ? 3 : 0);
        const int64_t parameters =
            layer->mixer_parameters + layer->kv_parameters + layer->feed_parameters;
        elements +=
            matrices * hidden + (double)parameters / hidden / deployment->tensor_parallel_size;
    }
    return llround(rank * elements * deployment->dtype_bytes / deployment->pipeline_parallel_size);
}
