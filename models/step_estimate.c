#include "models/step_estimate.h"

#include "sim/base/numbers.h"

const Efficiency DATASHEET_EFFICIENCY = {
    .weight_bandwidth = 0.95,
    .kv_bandwidth = 0.885,
    .matmul_flops = 0.77,
    .fp8_matmul_flops = 0.55,
    .attention_flops = 0.51,
    .link_bandwidth = 0.69,
    .serial_share = 0.16,
    .mixed_kv_share = 0.62,
    .layer_s = 25e-6,
    .all_reduce_s = 23.5e-6,
    .layer_sequence_s = 0.74e-6,
    .host_s = 0.3e-3,
};
const double DATASHEET_ERROR = 0.1;
const double OLD_GPU_ERROR = 0.6;

static const double FLOAT32_SLOWDOWN = 16;        /* it runs outside the tensor cores */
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

static double plain_flops(const Deployment *deployment)
{
    return deployment->gpu->fp16_flops / (deployment->dtype_bytes > 2 ? FLOAT32_SLOWDOWN : 1);
}

static double matmul_flops(const Deployment *deployment, const Efficiency *efficiency)
{
    switch (deployment->weights.math) {
    case MATH_FP8:
        return deployment->gpu->fp8_flops * efficiency->fp8_matmul_flops;
    case MATH_INT8:
        return 2 * deployment->gpu->fp16_flops * efficiency->fp8_matmul_flops;
    default:
        return plain_flops(deployment) * efficiency->matmul_flops;
    }
}

static void estimate_products(const Deployment *deployment, const Efficiency *efficiency,
                              const Shard *shard, KvsimStepModel *model)
{
    const Llm *llm = deployment->llm;
    const double bandwidth = deployment->gpu->bandwidth_bytes_per_s * efficiency->weight_bandwidth;
    const double flops = matmul_flops(deployment, efficiency);
    model->weight_read_s = (shard->dense_bytes + shard->head_bytes) / bandwidth;
    model->token_s = 2 * shard->dense_parameters / flops;
    model->expert_share = share_of((double)llm->experts_per_token, (double)llm->experts);
    model->expert_read_s = shard->expert_bytes / bandwidth;
    model->expert_token_s = 2 * shard->expert_parameters * model->expert_share / flops;
    model->serial_share = MIN(efficiency->serial_share, 1);
    /* A hybrid reads and writes each request's state in every step. */
    model->sequence_s = efficiency->layer_sequence_s * (double)shard->layers +
                        2 * (double)shard->state_bytes / bandwidth;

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
static void estimate_attention(const Deployment *deployment, const Efficiency *efficiency,
                               const Shard *shard, KvsimStepModel *model)
{
    const Llm *llm = deployment->llm;
    const double bandwidth = deployment->gpu->bandwidth_bytes_per_s * efficiency->kv_bandwidth;
    const double flops =
        plain_flops(deployment) * efficiency->attention_flops * deployment->tensor_parallel_size;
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
    model->mixed_kv_read_s = model->kv_read_s * efficiency->mixed_kv_share;
    model->window_kv_read_s = MAX(model->window_kv_read_s, sliding_bytes / bandwidth);
    model->window_tokens = (double)llm->sliding_window;
}

/* One after each mixer and each feed-forward block. In a ring, a GPU sends 2 (n - 1) / n of it. */
static void estimate_all_reduces(const Deployment *deployment, const Efficiency *efficiency,
                                 KvsimStepModel *model)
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
    model->token_overhead_s +=
        count * sent_bytes / (gpu->link_bytes_per_s * efficiency->link_bandwidth);
    model->fixed_s += count * efficiency->all_reduce_s * (ranks > 1) *
                      (gpu->link_is_pcie ? PCIE_LATENCY_FACTOR : 1);
}

KvsimStepModel step_estimate(const Deployment *deployment, const Efficiency *efficiency,
                             bool async_scheduling)
{
    const Deployment timed = as_timed(deployment);
    const Shard shard = deployment_shard(&timed, 0);
    KvsimStepModel model = {.fixed_s = efficiency->layer_s * (double)shard.layers +
                                       (async_scheduling ? 0 : efficiency->host_s)};
    estimate_products(&timed, efficiency, &shard, &model);
    estimate_attention(&timed, efficiency, &shard, &model);
    estimate_all_reduces(&timed, efficiency, &model);
    return model;
}
