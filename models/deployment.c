#include "models/deployment.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

static bool is(const char *text, const char *word)
{
    return text != NULL && strcmp(text, word) == 0;
}

const char *deployment_engine_name(const Deployment *deployment)
{
    return deployment->engine == ENGINE_SGLANG   ? "SGLang"
           : deployment->engine == ENGINE_TRTLLM ? "TensorRT-LLM"
                                                 : "vLLM";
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
    const char *state_dtype = deployment->llm->state_dtype;
    deployment->state_element_bytes =
        is(state_dtype != NULL ? state_dtype : dtype, "float32") ? 4 : 2;
    return true;
}

static bool takes_format_from_checkpoint(const char *quantization)
{
    static const char *const loaders[] = {
        "compressed-tensors", "modelopt", "modelopt_mixed", "quark", "inc", "deepseek_v4_fp8"};
    bool takes = false;
    for (size_t i = 0; i < COUNT_OF(loaders); i++) {
        takes |= is(quantization, loaders[i]);
    }
    return takes;
}

static bool set_weights(Deployment *deployment, const char *quantization, KvsimError *error)
{
    const WeightFormat *saved = &deployment->llm->weights;
    deployment->weights = *saved;
    if (is(quantization, "auto")) {
        return true;
    }
    if (takes_format_from_checkpoint(quantization)) {
        const char *unread = deployment->llm->unread[LLM_QUANTIZATION];
        return saved->bits > 0 ||
               FAIL(error,
                    "--quantization %s takes its format from the checkpoint, and %s %s%s; name a "
                    "format, such as fp8",
                    quantization, deployment->llm->name,
                    unread != NULL ? "has one that was not read: " : "is not quantized",
                    unread != NULL ? unread : "");
    }
    WeightFormat asked;
    if (!weight_format_named(quantization, &asked, error)) {
        return false;
    }
    /* DeepSeek V4 is an FP8 checkpoint to its engines, though most of it is in 4 bits. */
    const bool is_saved =
        is(asked.name, saved->name) || (is(quantization, "moe_wna16") && is(saved->name, "awq")) ||
        (is(asked.name, "fp8") && is(saved->name, "mxfp4") && llm_compresses_kv(deployment->llm));
    deployment->weights = is_saved ? *saved : asked;
    return true;
}

/* DeepSeek's own formats keep the latent in FP8 with its scales, and 64 rotary values in 16 bits.
 * Returns the bytes of an element, or 0 for a model that has no such format. */
static double ds_mla_element_bytes(const Llm *llm)
{
    for (int64_t i = 0; llm->latent_attention && i < llm->layer_count; i++) {
        const int64_t elements = llm->layers[i].kv_head_elements;
        if (elements == 576 || (elements == 512 && llm_compresses_kv(llm))) {
            return (elements == 576 ? 656.0 : 584.0) / (double)elements;
        }
    }
    return 0;
}

/* Sparse latent attention takes "fp8" as DeepSeek's format, but for the kernels of AMD's GPUs and
 * of Blackwell servers. */
static bool fp8_means_ds_mla(const Deployment *deployment)
{
    const Gpu *gpu = deployment->gpu;
    const Llm *llm = deployment->llm;
    const bool has_plain_kernel =
        gpu != NULL && (gpu->vendor == GPU_AMD || (gpu_is(gpu, "blackwell") && !gpu->link_is_pcie));
    return ds_mla_element_bytes(llm) > 0 &&
           (llm_compresses_kv(llm) || (llm_has_sparse_attention(llm) && !has_plain_kernel));
}

bool deployment_set_kv_dtype(Deployment *deployment, const char *kv_cache_dtype, KvsimError *error)
{
    static const struct {
        const char *prefix;
        double element_bytes, scale_bytes;
    } types[] = {{"float32", 4, 0},
                 {"fp8_per_token_head", 1, 8},
                 {"int8_per_token_head", 1, 8},
                 {"int4_per_token_head", 0.5, 8},
                 {"nvfp4", 0.5 + 1.0 / 16, 0},
                 {"fp4_e2m1", 0.5 + 1.0 / 16, 0},
                 {"fp8", 1, 0},
                 {"", 2, 0}};
    const Llm *llm = deployment->llm;
    if (is(kv_cache_dtype, "auto")) {
        const bool obeys = llm->kv_cache_dtype != NULL && deployment->engine != ENGINE_VLLM_V0;
        kv_cache_dtype = obeys ? llm->kv_cache_dtype : deployment->dtype;
    }
    if ((is(kv_cache_dtype, "fp8") || is(kv_cache_dtype, "fp8_e4m3")) &&
        fp8_means_ds_mla(deployment)) {
        kv_cache_dtype = "fp8_ds_mla";
    }
    size_t type = 0;
    while (!text_starts_with(kv_cache_dtype, types[type].prefix)) {
        type++;
    }
    const bool is_ds_mla = is(kv_cache_dtype, "fp8_ds_mla");
    deployment->kv_cache_dtype = kv_cache_dtype;
    deployment->kv_element_bytes =
        is_ds_mla ? ds_mla_element_bytes(llm) : types[type].element_bytes;
    deployment->kv_scale_bytes = types[type].scale_bytes;
    return deployment->kv_element_bytes > 0 ||
           FAIL(error, "--kv-cache-dtype fp8_ds_mla needs DeepSeek's latent attention; use fp8");
}

bool deployment_set_types(Deployment *deployment, const char *dtype, const char *quantization,
                          const char *kv_cache_dtype, KvsimError *error)
{
    return set_dtype(deployment, dtype, error) && set_weights(deployment, quantization, error) &&
           deployment_set_kv_dtype(deployment, kv_cache_dtype, error);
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
    return lacks_fp8_units(deployment) && text_starts_with(deployment->kv_cache_dtype, "fp8");
}

static bool check_heads(const Deployment *deployment, const LlmLayer *layer, KvsimError *error)
{
    const Llm *llm = deployment->llm;
    const int32_t ranks = deployment->tensor_parallel_size;
    const int32_t context_ranks = deployment->decode_context_parallel_size;
    const int64_t kv_heads = layer->kv_heads;
    if (layer->heads % ranks != 0) {
        return FAIL(error, "--tensor-parallel-size %d must divide the %lld %s heads of %s", ranks,
                    (long long)layer->heads, layer->mixer == MIXER_STATE ? "state" : "attention",
                    llm->name);
    }
    if (kv_heads > 0 && kv_heads % ranks != 0 && ranks % kv_heads != 0) {
        return FAIL(error,
                    "--tensor-parallel-size %d must divide the %lld KV heads of %s, or be a "
                    "multiple of them",
                    ranks, (long long)kv_heads, llm->name);
    }
    if (context_ranks > 1 && kv_heads > 0 && !llm->latent_attention &&
        (context_ranks > ranks / kv_heads || (layer->heads / kv_heads) % context_ranks != 0)) {
        return FAIL(error,
                    "--decode-context-parallel-size %d must be at most --tensor-parallel-size "
                    "(%d) over the %lld KV heads of %s, and divide the query heads of each",
                    context_ranks, ranks, (long long)kv_heads, llm->name);
    }
    return true;
}

static bool check_engine_split(const Deployment *deployment, KvsimError *error)
{
    const int32_t context_ranks = deployment->decode_context_parallel_size;
    if (context_ranks > 1 && !deployment_is_vllm_v1(deployment)) {
        return FAIL(error, "--decode-context-parallel-size is modelled only for --engine vllm and "
                           "vllm-0.19");
    }
    /* With no model, the option only says how many tokens a block holds. */
    if (deployment->llm != NULL && deployment->tensor_parallel_size % context_ranks != 0) {
        return FAIL(error,
                    "--decode-context-parallel-size %d must divide --tensor-parallel-size (%d): it "
                    "adds no GPUs",
                    context_ranks, deployment->tensor_parallel_size);
    }
    return true;
}

bool deployment_check_split(const Deployment *deployment, KvsimError *error)
{
    const Llm *llm = deployment->llm;
    if (!check_engine_split(deployment, error)) {
        return false;
    }
    if (llm == NULL) {
        return true;
    }
    for (int64_t i = 0; i < llm->layer_count; i++) {
        if (!check_heads(deployment, &llm->layers[i], error)) {
            return false;
        }
    }
    const int32_t expert_gpus = deployment->tensor_parallel_size * deployment->data_parallel_size;
    if (deployment->enable_expert_parallel && llm->experts < expert_gpus) {
        return llm->experts == 0
                   ? FAIL(error,
                          "--enable-expert-parallel needs a model with experts, and %s has "
                          "none",
                          llm->name)
                   : FAIL(error,
                          "--enable-expert-parallel cannot spread the %lld experts of %s "
                          "over %d GPUs",
                          (long long)llm->experts, llm->name, expert_gpus);
    }
    return deployment->pipeline_parallel_size <= llm->layer_count ||
           FAIL(error, "--pipeline-parallel-size %d is more than the %lld layers of %s",
                deployment->pipeline_parallel_size, (long long)llm->layer_count, llm->name);
}
