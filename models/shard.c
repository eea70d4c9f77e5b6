/* One GPU's share of a deployed model. */
#include <math.h>
#include <string.h>

#include "models/deployment.h"
#include "sim/base/numbers.h"

/* The kernels for MXFP4 experts round their two sides up to these. */
enum {
    MXFP4_WIDTH_MULTIPLE = 128,
    MXFP4_HIDDEN_MULTIPLE = 256
};

static bool keeps_checkpoint_formats(const Deployment *deployment)
{
    return strcmp(deployment->weights.name, deployment->llm->weights.name) == 0;
}

static WeightFormat format_of(const Deployment *deployment, const LlmMatrix *matrix)
{
    if (keeps_checkpoint_formats(deployment)) {
        return matrix->format;
    }
    return llm_format_applies(deployment->llm, matrix, &deployment->weights) ? deployment->weights
                                                                             : PLAIN_WEIGHTS;
}

static double weight_bytes(const Deployment *deployment, const WeightFormat *format)
{
    return format->bits > 0 ? format->bits / 8 : deployment->dtype_bytes;
}

static WeightMath math_on_gpu(const Gpu *gpu, WeightMath math)
{
    const bool lacks_units = gpu != NULL && ((math == MATH_FP8 && gpu->fp8_flops == 0) ||
                                             (math == MATH_FP4 && gpu->fp4_flops == 0));
    return lacks_units ? MATH_PLAIN : math;
}

/* With more GPUs than KV heads, each GPU still holds one. */
static int64_t kv_heads_per_gpu(const Deployment *deployment, const LlmLayer *layer)
{
    return layer->kv_heads > 0 ? MAX(1, layer->kv_heads / deployment->tensor_parallel_size) : 0;
}

/* How many times over one GPU holds the matrix. */
static double share_held(const Deployment *deployment, const LlmLayer *layer,
                         const LlmMatrix *matrix)
{
    const int32_t ranks = deployment->tensor_parallel_size;
    if (matrix->module == MODULE_EXPERTS) {
        const int32_t gpus = ranks * deployment->data_parallel_size;
        return deployment->enable_expert_parallel ? (double)ceil_div(deployment->llm->experts, gpus)
                                                  : (double)deployment->llm->experts / gpus;
    }
    if (matrix->split == SPLIT_BY_KV_HEAD) {
        return (double)kv_heads_per_gpu(deployment, layer) / (double)layer->kv_heads;
    }
    return matrix->split == SPLIT_NEVER ? 1 : 1.0 / ranks;
}

static int32_t expert_slices(const Deployment *deployment)
{
    return deployment->enable_expert_parallel
               ? 1
               : deployment->tensor_parallel_size * deployment->data_parallel_size;
}

static double mxfp4_padding(const Deployment *deployment)
{
    const Llm *llm = deployment->llm;
    const double width = (double)llm->expert_width / expert_slices(deployment);
    const double hidden = (double)llm->expert_hidden_size;
    return ceil(width / MXFP4_WIDTH_MULTIPLE) * MXFP4_WIDTH_MULTIPLE / width *
           ceil(hidden / MXFP4_HIDDEN_MULTIPLE) * MXFP4_HIDDEN_MULTIPLE / hidden;
}

/* The bytes of a weight once it is loaded. Decoding with a latent keeps a second, plain copy of a
 * quantized expansion matrix. */
static double loaded_bytes(const Deployment *deployment, const LlmMatrix *matrix,
                           const WeightFormat *format)
{
    const double bytes = weight_bytes(deployment, format);
    if (deployment->gpu == NULL || format->bits == 0) {
        return bytes;
    }
    if (matrix->module == MODULE_EXPERTS && strcmp(format->name, "mxfp4") == 0) {
        return bytes * mxfp4_padding(deployment);
    }
    return strcmp(matrix->names, LATENT_EXPANSION) == 0 ? bytes + deployment->dtype_bytes : bytes;
}

LayerShard deployment_layer(const Deployment *deployment, int64_t index)
{
    const LlmLayer *layer = &deployment->llm->layers[index];
    LayerShard shard = {.modules = {{.format = "none"}, {.format = "none"}, {.format = "none"}}};
    double largest[MODULE_COUNT] = {0};
    for (int32_t i = 0; i < layer->matrix_count; i++) {
        const LlmMatrix *matrix = &layer->matrices[i];
        const WeightFormat format = format_of(deployment, matrix);
        const double parameters =
            (double)(matrix->inputs * matrix->outputs) * share_held(deployment, layer, matrix);
        ModuleShard *module = &shard.modules[matrix->module];
        module->parameters += parameters;
        module->bytes += parameters * loaded_bytes(deployment, matrix, &format);
        if (parameters > largest[matrix->module]) {
            largest[matrix->module] = parameters;
            module->format = format.name;
            module->math = math_on_gpu(deployment->gpu, format.math);
            module->block_scales = format.scale_block > 0;
        }
    }
    const double head_bytes =
        (double)layer->kv_head_elements * deployment->kv_element_bytes + deployment->kv_scale_bytes;
    shard.kv_bytes_per_token = round((double)kv_heads_per_gpu(deployment, layer) * head_bytes);
    shard.index_bytes_per_token = (double)layer->index_entry_bytes;
    const double conv_elements = (double)(layer->conv_channels * MAX(0, layer->conv_kernel - 1));
    shard.state_bytes = llround(((double)layer->state_elements * deployment->state_element_bytes +
                                 conv_elements * deployment->dtype_bytes) /
                                deployment->tensor_parallel_size);
    return shard;
}

/* Layers that are left over go one each to the stages just before the last. */
int64_t deployment_first_layer(const Deployment *deployment, int32_t stage)
{
    const int64_t layers = deployment->llm->layer_count;
    const int64_t stages = deployment->pipeline_parallel_size;
    const int64_t first_with_extra = stages - 1 - layers % stages;
    return stage * (layers / stages) + MAX(0, MIN(stage, stages - 1) - first_with_extra);
}

static void add_layer(const Deployment *deployment, int64_t index, Shard *shard)
{
    const LlmLayer *layer = &deployment->llm->layers[index];
    const LayerShard part = deployment_layer(deployment, index);
    const ModuleShard *modules = part.modules;
    shard->layers++;
    shard->dense_parameters += modules[MODULE_MIXER].parameters + modules[MODULE_FEED].parameters;
    shard->dense_bytes += modules[MODULE_MIXER].bytes + modules[MODULE_FEED].bytes +
                          (double)layer->unscaled_parameters * deployment->dtype_bytes;
    shard->expert_parameters += modules[MODULE_EXPERTS].parameters;
    shard->expert_bytes += modules[MODULE_EXPERTS].bytes;
    shard->state_bytes += part.state_bytes;
    if (layer->shares_kv) {
        return;
    }
    const double entry_bytes = part.kv_bytes_per_token + part.index_bytes_per_token;
    const bool has_window = layer->mixer != MIXER_FULL || layer->compress_ratio > 0;
    const int64_t window_bytes = has_window ? llround(part.kv_bytes_per_token) : 0;
    shard->sliding_bytes_per_token += window_bytes;
    shard->kv_bytes_per_token += window_bytes;
    if (layer->mixer == MIXER_FULL) {
        shard->kv_bytes_per_token += llround(entry_bytes / (double)MAX(1, layer->compress_ratio));
    }
}

Shard deployment_shard(const Deployment *deployment, int32_t stage)
{
    const Llm *llm = deployment->llm;
    Shard shard = {0};
    const int64_t end = deployment_first_layer(deployment, stage + 1);
    for (int64_t i = deployment_first_layer(deployment, stage); i < end; i++) {
        add_layer(deployment, i, &shard);
    }
    const bool first = stage == 0;
    const bool last = stage == deployment->pipeline_parallel_size - 1;
    const double ranks = deployment->tensor_parallel_size;
    const double table = (double)(llm->vocab_size * llm->hidden_size) / ranks;
    const bool has_own_head = keeps_checkpoint_formats(deployment) && !llm->tied_embeddings;
    const WeightFormat head = has_own_head ? llm->head_format : PLAIN_WEIGHTS;
    shard.embedding_bytes = first ? table * deployment->dtype_bytes : 0;
    shard.head_bytes = last ? table * weight_bytes(deployment, &head) : 0;
    const double tables_bytes = llm->tied_embeddings ? MAX(shard.embedding_bytes, shard.head_bytes)
                                                     : shard.embedding_bytes + shard.head_bytes;
    const double unlayered =
        (first ? (double)(llm->tower_parameters + llm->layer_embedding_parameters) / ranks : 0) +
        (last ? (double)llm->hidden_size : 0);
    shard.weight_bytes = llround(shard.dense_bytes + shard.expert_bytes + tables_bytes +
                                 unlayered * deployment->dtype_bytes);
    return shard;
}

Shard deployment_whole(const Deployment *deployment)
{
    Deployment whole = *deployment;
    whole.gpu = NULL;
    whole.tensor_parallel_size = 1;
    whole.pipeline_parallel_size = 1;
    whole.data_parallel_size = 1;
    return deployment_shard(&whole, 0);
}

int32_t deployment_kv_copies(const Deployment *deployment)
{
    const Llm *llm = deployment->llm;
    int64_t kv_heads = 1;
    for (int64_t i = 0; llm != NULL && i < llm->layer_count; i++) {
        kv_heads = MAX(kv_heads, llm->layers[i].kv_heads);
    }
    const int64_t distinct = kv_heads * deployment->decode_context_parallel_size;
    return llm != NULL ? (int32_t)MAX(1, deployment->tensor_parallel_size / distinct) : 1;
}

/* Only vLLM's rule for dense blocks is known. With data-parallel ranks and whole experts it does
 * not slice a shared expert. */
SplitScales deployment_split_scales(const Deployment *deployment)
{
    const Llm *llm = deployment->llm;
    const bool slices_dense =
        deployment_is_vllm(deployment) &&
        !(deployment->enable_expert_parallel && deployment->data_parallel_size > 1);
    const int32_t slices[MODULE_COUNT] = {[MODULE_MIXER] = 1,
                                          [MODULE_FEED] =
                                              slices_dense ? deployment->tensor_parallel_size : 1,
                                          [MODULE_EXPERTS] = expert_slices(deployment)};
    for (int64_t i = 0; i < llm->layer_count; i++) {
        for (int32_t k = 0; k < llm->layers[i].matrix_count; k++) {
            const LlmMatrix *matrix = &llm->layers[i].matrices[k];
            const int64_t hidden =
                matrix->module == MODULE_EXPERTS ? llm->expert_hidden_size : llm->hidden_size;
            const int64_t whole = matrix->inputs == hidden ? matrix->outputs : matrix->inputs;
            const SplitScales slice = {matrix->module, MAX(1, whole / slices[matrix->module]),
                                       format_of(deployment, matrix).scale_block};
            if (matrix->split == SPLIT_EVENLY && slices[matrix->module] > 1 &&
                slice.scale_block > 0 && slice.width % slice.scale_block != 0) {
                return slice;
            }
        }
    }
    return (SplitScales){0};
}

/* An adapter adds rank x (inputs + outputs) to a matrix. The side that is as wide as the hidden
 * size is held whole on each GPU, and the other is split. Routed experts are left unadapted. */
int64_t deployment_adapter_bytes(const Deployment *deployment, int32_t rank)
{
    const Llm *llm = deployment->llm;
    double elements = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        for (int32_t k = 0; k < llm->layers[i].matrix_count; k++) {
            const LlmMatrix *matrix = &llm->layers[i].matrices[k];
            const int64_t whole =
                matrix->outputs == llm->hidden_size ? matrix->outputs : matrix->inputs;
            const double split = (double)(matrix->inputs + matrix->outputs - whole);
            if (matrix->module != MODULE_EXPERTS) {
                elements += (double)whole + split / deployment->tensor_parallel_size;
            }
        }
    }
    return llround(rank * elements * deployment->dtype_bytes / deployment->pipeline_parallel_size);
}
