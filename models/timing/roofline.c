#include "models/timing/roofline.h"

#include "sim/base/numbers.h"

/* Shares of a datasheet's peaks, and latencies. */
static const double WEIGHT_BANDWIDTH = 0.95;
static const double KV_BANDWIDTH = 0.885;
static const double MATMUL_FLOPS = 0.77;
static const double FP8_MATMUL_FLOPS = 0.55;
static const double ATTENTION_FLOPS = 0.51;
static const double LINK_BANDWIDTH = 0.69;
static const double SERIAL_SHARE = 0.16;
static const double MIXED_KV_SHARE = 0.62;
static const double LAYER_S = 25e-6;
static const double ALL_REDUCE_S = 23.5e-6;
static const double LAYER_SEQUENCE_S = 0.74e-6;
static const double HOST_S = 0.3e-3;

static const double PCIE_LATENCY_FACTOR = 3;      /* over a direct link's */
static const double HIDDEN_PASSES_PER_LAYER = 10; /* reads and writes by norms and residuals */

/* FP8 that the GPU must widen saves memory, and no time. */
static Deployment as_timed(const Deployment *deployment)
{
    Deployment timed = *deployment;
    if (deployment_emulates_fp8_weights(deployment)) {
        timed.weights = (WeightFormat){.name = "none"};
    }
    if (deployment_emulates_fp8_kv(deployment)) {
        timed.kv_element_bytes = 2;
    }
    timed.pipeline_parallel_size = 1;
    return timed;
}

static double matmul_flops(const Deployment *deployment)
{
    switch (deployment->weights.math) {
    case MATH_FP8:
        return deployment->gpu->fp8_flops * FP8_MATMUL_FLOPS;
    case MATH_INT8:
        return 2 * deployment->gpu->fp16_flops * FP8_MATMUL_FLOPS;
    default:
        return deployment_plain_flops(deployment) * MATMUL_FLOPS;
    }
}

static void estimate_products(const Deployment *deployment, const Shard *shard,
                              KvsimStepModel *model)
{
    const Llm *llm = deployment->llm;
    const double bandwidth = deployment->gpu->bandwidth_bytes_per_s * WEIGHT_BANDWIDTH;
    const double flops = matmul_flops(deployment);
    model->weight_read_s = (shard->dense_bytes + shard->head_bytes) / bandwidth;
    model->token_s = 2 * shard->dense_parameters / flops;
    model->expert_share = share_of((double)llm->experts_per_token, (double)llm->experts);
    model->expert_read_s = shard->expert_bytes / bandwidth;
    model->expert_token_s = 2 * shard->expert_parameters * model->expert_share / flops;
    model->serial_share = SERIAL_SHARE;
    /* A hybrid reads and writes each request's state in every step. */
    model->sequence_s =
        LAYER_SEQUENCE_S * (double)shard->layers + 2 * (double)shard->state_bytes / bandwidth;

    /* Each feed-forward block's activation reads two values of its width and writes one. */
    const double hidden = (double)llm->hidden_size;
    double feed_parameters = shard->expert_parameters * model->expert_share;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        feed_parameters +=
            (double)llm->layers[i].parameters[MODULE_FEED] / deployment->tensor_parallel_size;
    }
    const double elements =
        HIDDEN_PASSES_PER_LAYER * hidden * (double)llm->layer_count + feed_parameters / hidden;
    model->token_overhead_s = elements * deployment->dtype_bytes / bandwidth;
}

/* A decode reads its context or multiplies it, whichever takes longer. */
static void estimate_attention(const Deployment *deployment, const Shard *shard,
                               KvsimStepModel *model)
{
    const Llm *llm = deployment->llm;
    const double bandwidth = deployment->gpu->bandwidth_bytes_per_s * KV_BANDWIDTH;
    const double flops =
        deployment_plain_flops(deployment) * ATTENTION_FLOPS * deployment->tensor_parallel_size;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        const LlmLayer *layer = &llm->layers[i];
        const bool slides = layer->mixer != MIXER_FULL;
        *(slides ? &model->window_pair_s : &model->attention_pair_s) +=
            (double)layer->prefill_pair_flops / flops;
        *(slides ? &model->window_kv_read_s : &model->kv_read_s) +=
            (double)layer->decode_pair_flops / flops;
    }
    const double sliding_bytes = (double)shard->sliding_bytes_per_token;
    const double full_bytes = (double)shard->kv_bytes_per_token - sliding_bytes;
    model->kv_read_s = MAX(model->kv_read_s, full_bytes / bandwidth);
    model->mixed_kv_read_s = model->kv_read_s * MIXED_KV_SHARE;
    model->window_kv_read_s = MAX(model->window_kv_read_s, sliding_bytes / bandwidth);
    model->window_tokens = (double)llm->sliding_window;
}

/* One after each mixer and each feed-forward block. In a ring, a GPU sends 2 (n - 1) / n of it. */
static void estimate_all_reduces(const Deployment *deployment, KvsimStepModel *model)
{
    const Llm *llm = deployment->llm;
    const Gpu *gpu = deployment->gpu;
    const double ranks = deployment->tensor_parallel_size;
    double count = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        const LlmLayer *layer = &llm->layers[i];
        count += (layer->mixer != MIXER_NONE) +
                 (layer->parameters[MODULE_FEED] + layer->parameters[MODULE_EXPERTS] > 0);
    }
    const double sent_bytes =
        (double)llm->hidden_size * deployment->dtype_bytes * 2 * (ranks - 1) / ranks;
    model->token_overhead_s += count * sent_bytes / (gpu->link_bytes_per_s * LINK_BANDWIDTH);
    model->fixed_s +=
        count * ALL_REDUCE_S * (ranks > 1) * (gpu->link_is_pcie ? PCIE_LATENCY_FACTOR : 1);
}

KvsimStepModel roofline_estimate(const Deployment *deployment, bool async_scheduling)
{
    const Deployment timed = as_timed(deployment);
    const Shard shard = deployment_shard(&timed, 0);
    KvsimStepModel model = {.fixed_s =
                                LAYER_S * (double)shard.layers + (async_scheduling ? 0 : HOST_S)};
    estimate_products(&timed, &shard, &model);
    estimate_attention(&timed, &shard, &model);
    estimate_all_reduces(&timed, &model);
    return model;
}
