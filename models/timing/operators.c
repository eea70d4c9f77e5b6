#include "models/timing/operators.h"

#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"

/* The kernels of each kind of block. Quantizing a product's input is one more, and laying out its
 * block scales another. */
enum {
    ATTENTION_KERNELS = 7, /* norm, QKV, rotary, cache write, attention in two passes, output */
    LATENT_KERNELS = 13,   /* those, with two low-rank projections, their norms and absorption */
    STATE_KERNELS = 18,    /* projections, convolution, gates, recurrence and a gated norm */
    INDEXER_KERNELS = 19,  /* a small attention block of its own, and a top-k */
    QK_NORM_KERNELS = 2,   /* twice that where an all-reduce splits them */
    FEED_KERNELS = 4,      /* norm, up, activation, down */
    EXPERT_KERNELS = 7,    /* router, top-k, sort, up, activation, down, combine */
    PRODUCTS_PER_BLOCK = 2
};

Runtime runtime_of(const Deployment *deployment)
{
    return deployment->engine == ENGINE_SGLANG   ? RUNTIME_SGLANG
           : deployment->engine == ENGINE_TRTLLM ? RUNTIME_TRTLLM
                                                 : RUNTIME_VLLM;
}

const char *runtime_name(Runtime runtime)
{
    static const char *const names[RUNTIME_COUNT] = {"vllm", "sglang", "trtllm"};
    return names[runtime];
}

/* ---- Matrix products ---- */

/* FP8 that the GPU must widen saves memory, and no time. */
static bool is_emulated_fp8(const Deployment *deployment, const ModuleShard *module)
{
    return deployment->gpu->fp8_flops == 0 && strcmp(module->format, "fp8") == 0;
}

/* NVIDIA's MXFP4 kernels keep the activations in FP8. */
static ProductKind product_kind(const Deployment *deployment, const ModuleShard *module)
{
    const Gpu *gpu = deployment->gpu;
    if (module->math == MATH_FP4 && gpu->fp4_flops > 0) {
        const bool mixed = gpu->vendor == GPU_NVIDIA && strcmp(module->format, "mxfp4") == 0;
        return mixed ? PRODUCT_8_BIT : PRODUCT_4_BIT;
    }
    if (module->math == MATH_INT8 || (module->math == MATH_FP8 && gpu->fp8_flops > 0)) {
        return module->block_scales ? PRODUCT_BLOCK_SCALED : PRODUCT_8_BIT;
    }
    const bool narrow = module->bytes < 0.75 * deployment->dtype_bytes * module->parameters;
    return narrow && !is_emulated_fp8(deployment, module) ? PRODUCT_WIDENED : PRODUCT_PLAIN;
}

static double peak_flops(const Deployment *deployment, ProductKind kind)
{
    const Gpu *gpu = deployment->gpu;
    switch (kind) {
    case PRODUCT_8_BIT:
    case PRODUCT_BLOCK_SCALED:
        return gpu->fp8_flops > 0 ? gpu->fp8_flops : 2 * gpu->fp16_flops;
    case PRODUCT_4_BIT:
        return gpu->fp4_flops;
    default:
        return deployment_plain_flops(deployment);
    }
}

/* A token passes through `used_share` of the module. Returns the kernels that prepare the input of
 * each of its products. */
static int add_module(const Deployment *deployment, const ModuleShard *module, double used_share,
                      Products *products)
{
    const ProductKind kind = product_kind(deployment, module);
    const double bytes = is_emulated_fp8(deployment, module)
                             ? module->parameters * deployment->dtype_bytes
                             : module->bytes;
    products->read_s[kind] += bytes / deployment->gpu->bandwidth_bytes_per_s;
    products->token_s[kind] += 2 * module->parameters * used_share / peak_flops(deployment, kind);
    return kind == PRODUCT_BLOCK_SCALED ? 2 : kind == PRODUCT_8_BIT || kind == PRODUCT_4_BIT;
}

/* ---- A layer's blocks ---- */

static void add_attention(const Deployment *deployment, const LlmLayer *layer,
                          const LayerShard *shard, Operators *operators)
{
    const double bandwidth = deployment->gpu->bandwidth_bytes_per_s;
    const double flops = deployment_plain_flops(deployment) * deployment->tensor_parallel_size;
    const double window = (double)deployment->llm->sliding_window;
    const double ratio = (double)MAX(1, layer->compress_ratio);
    const double span = layer->topk_tokens > 0          ? (double)layer->topk_tokens * ratio
                        : layer->mixer == MIXER_SLIDING ? window
                        : layer->mixer == MIXER_CHUNKED ? window / 2 /* on average */
                                                        : 0;
    /* A layer that shares another's KV reads it all the same. */
    const double heads = (double)MAX(1, layer->kv_heads / deployment->tensor_parallel_size);
    const double bytes =
        layer->shares_kv ? heads * (double)layer->kv_head_elements * deployment->kv_element_bytes
                         : shard->kv_bytes_per_token;
    Attention *attention = span > 0 ? &operators->bounded : &operators->growing;
    /* Sparse kernels prefill as they decode, in the latent space. */
    const int64_t prefill_flops =
        layer->topk_tokens > 0 ? layer->decode_pair_flops : layer->prefill_pair_flops;
    /* Spans that differ are merged into the longest, at the same cost once they are full. */
    if (span > operators->bounded_tokens) {
        const double shrink = operators->bounded_tokens / span;
        *attention = (Attention){shrink * attention->read_s, shrink * attention->decode_pair_s,
                                 shrink * attention->prefill_pair_s};
        operators->bounded_tokens = span;
    }
    const double weight = span > 0 ? span / operators->bounded_tokens : 1;
    const double widening =
        deployment_emulates_fp8_kv(deployment) ? 2 / deployment->kv_element_bytes : 1;
    attention->read_s +=
        weight * widening * bytes / ratio / deployment->decode_context_parallel_size / bandwidth;
    attention->decode_pair_s += weight * (double)layer->decode_pair_flops / ratio / flops;
    attention->prefill_pair_s += weight * (double)prefill_flops / ratio / flops;

    /* Every GPU runs the whole indexer, in FP8. */
    const double index_s =
        (double)layer->index_pair_flops / ratio / peak_flops(deployment, PRODUCT_8_BIT);
    operators->growing.read_s += shard->index_bytes_per_token / ratio / bandwidth;
    operators->growing.decode_pair_s += index_s;
    operators->growing.prefill_pair_s += index_s;
    operators->kernels += layer->index_pair_flops > 0 ? INDEXER_KERNELS : 0;
}

static void add_mixer(const Deployment *deployment, const LlmLayer *layer, const LayerShard *shard,
                      Operators *operators)
{
    const ModuleShard *module = &shard->modules[MODULE_MIXER];
    const int extra =
        module->parameters > 0 ? add_module(deployment, module, 1, &operators->dense) : 0;
    operators->kernels += PRODUCTS_PER_BLOCK * extra;
    if (layer->mixer == MIXER_STATE) {
        operators->kernels += STATE_KERNELS;
        operators->state_s +=
            2 * (double)shard->state_bytes / deployment->gpu->bandwidth_bytes_per_s;
        return;
    }
    operators->kernels += deployment->llm->latent_attention
                              ? LATENT_KERNELS + PRODUCTS_PER_BLOCK * (extra > 0)
                              : ATTENTION_KERNELS;
    operators->kernels += QK_NORM_KERNELS * (layer->norms_queries + layer->norms_across_heads);
    add_attention(deployment, layer, shard, operators);
}

/* A feed-forward block's activation reads two values of its width and writes one. */
static void add_feed_forward(const Deployment *deployment, const LayerShard *shard,
                             Operators *operators)
{
    const ModuleShard *feed = &shard->modules[MODULE_FEED];
    const ModuleShard *experts = &shard->modules[MODULE_EXPERTS];
    if (feed->parameters > 0) {
        const int extra = add_module(deployment, feed, 1, &operators->dense);
        operators->kernels += FEED_KERNELS + PRODUCTS_PER_BLOCK * extra;
        operators->activation_s += feed->parameters / (double)deployment->llm->hidden_size *
                                   deployment->dtype_bytes / deployment->gpu->bandwidth_bytes_per_s;
    }
    if (experts->parameters > 0) {
        const int extra =
            add_module(deployment, experts, operators->expert_share, &operators->experts);
        operators->widened_expert_layers += product_kind(deployment, experts) == PRODUCT_WIDENED;
        operators->kernels += EXPERT_KERNELS + PRODUCTS_PER_BLOCK * (extra > 0);
    }
}

/* ---- Collectives ---- */

static double nodes_of(const Gpu *gpu, int64_t gpus)
{
    return (double)ceil_div(gpus, gpu->gpus_per_node);
}

/* In a ring, a GPU sends 2 (n - 1) / n of the message. Across nodes, the GPUs of each node also
 * share out a ring over the network. */
static void add_all_reduces(const Deployment *deployment, double count, double tiny_count,
                            Operators *operators)
{
    const Gpu *gpu = deployment->gpu;
    const double gpus = deployment->tensor_parallel_size;
    const double nodes = nodes_of(gpu, deployment->tensor_parallel_size);
    const double bytes = count * (double)deployment->llm->hidden_size * deployment->dtype_bytes;
    if (gpus > 1) {
        operators->all_reduces =
            (Collectives){.count = count + tiny_count,
                          .count_across_nodes = nodes > 1 ? count + tiny_count : 0,
                          .token_s = 2 * bytes / gpus *
                                     ((gpus - 1) / gpu->link_bytes_per_s +
                                      (nodes - 1) / gpu->network_bytes_per_s)};
        operators->one_shot_token_s = bytes * (gpus - 1) / gpu->link_bytes_per_s;
    }
}

/* Data-parallel ranks send their tokens to the experts and take the results back: to the GPUs that
 * hold a token's experts, or to all of them if experts are sliced. */
static void add_exchanges(const Deployment *deployment, double expert_layers, Operators *operators)
{
    const Gpu *gpu = deployment->gpu;
    const Llm *llm = deployment->llm;
    const int64_t gpus = (int64_t)deployment->tensor_parallel_size * deployment->data_parallel_size;
    const double nodes = nodes_of(gpu, gpus);
    const double count = deployment->data_parallel_size > 1 ? 2 * expert_layers : 0;
    const double copy_s =
        count * (double)llm->expert_hidden_size * deployment->dtype_bytes *
        (1 / gpu->link_bytes_per_s + (nodes - 1) / nodes / gpu->network_bytes_per_s);
    operators->exchanges = (Collectives){count, nodes > 1 ? count : 0, 0};
    if (deployment->enable_expert_parallel) {
        operators->exchanges.token_s = copy_s * (double)MIN(llm->experts_per_token, gpus - 1) /
                                       deployment->tensor_parallel_size;
    } else {
        operators->gather_token_s = copy_s * (1 - 1.0 / deployment->data_parallel_size);
    }
}

/* Each stage hands the hidden state and the residual to the next, a slice from each GPU. */
static void add_sends(const Deployment *deployment, Operators *operators)
{
    const Gpu *gpu = deployment->gpu;
    const double count = deployment->pipeline_parallel_size - 1;
    const double across = MIN(count, nodes_of(gpu, (int64_t)deployment->tensor_parallel_size *
                                                       deployment->pipeline_parallel_size) -
                                         1);
    const double bytes = 2 * (double)deployment->llm->hidden_size * deployment->dtype_bytes /
                         deployment->tensor_parallel_size;
    operators->sends = (Collectives){
        count, across,
        bytes * ((count - across) / gpu->link_bytes_per_s + across / gpu->network_bytes_per_s)};
}

/* ---- The whole model ---- */

/* The largest of n normal draws is about sqrt(2 ln n) deviations above their mean. The logarithm is
 * taken by whole bits, since log() rounds differently from one C library to the next. */
static double expected_spread(double gpus, double experts)
{
    const double ln_2 = 0.693;
    return sqrt(2 * ln_2 * ilogb(gpus) * gpus / experts);
}

static void add_routing(const Deployment *deployment, double expert_layers, Operators *operators)
{
    const Llm *llm = deployment->llm;
    const double gpus = (double)deployment->tensor_parallel_size * deployment->data_parallel_size;
    const bool whole = deployment->enable_expert_parallel;
    operators->expert_ranks = deployment->data_parallel_size;
    operators->expert_width = (double)llm->expert_width / (whole ? 1 : gpus);
    operators->expert_spread = whole ? expected_spread(gpus, (double)llm->experts) : 0;
    operators->permute_pass_s = expert_layers *
                                (double)(llm->experts_per_token * llm->expert_hidden_size) *
                                deployment->dtype_bytes / deployment->gpu->bandwidth_bytes_per_s /
                                (whole ? deployment->data_parallel_size : 1);
    add_exchanges(deployment, expert_layers, operators);
}

Operators operators_of(const Deployment *deployment, const StepSettings *settings)
{
    const Llm *llm = deployment->llm;
    const Gpu *gpu = deployment->gpu;
    Operators operators = {.runtime = runtime_of(deployment),
                           .vendor = gpu->vendor,
                           .blackwell = strcmp(gpu->generation, "blackwell") == 0,
                           .pcie = gpu->link_is_pcie,
                           .lacks_flash_attention = !gpu->has_bfloat16,
                           .settings = *settings,
                           .graphs_take_prefills = runtime_of(deployment) == RUNTIME_VLLM &&
                                                   deployment->engine != ENGINE_VLLM_V0,
                           .hidden_pass_s = (double)(llm->layer_count * llm->hidden_size) *
                                            deployment->dtype_bytes / gpu->bandwidth_bytes_per_s,
                           .expert_share =
                               share_of((double)llm->experts_per_token, (double)llm->experts),
                           .tensor_parallel_size = deployment->tensor_parallel_size};
    double all_reduces = 0;
    double tiny_all_reduces = 0;
    double expert_layers = 0;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        const LlmLayer *layer = &llm->layers[i];
        const LayerShard shard = deployment_layer(deployment, i);
        if (layer->mixer != MIXER_NONE) {
            add_mixer(deployment, layer, &shard, &operators);
        }
        add_feed_forward(deployment, &shard, &operators);
        const bool routes = layer->parameters[MODULE_EXPERTS] > 0;
        expert_layers += routes;
        tiny_all_reduces += layer->norms_across_heads;
        /* Context parallelism gathers the queries, and then merges the partial results. */
        all_reduces +=
            (layer->mixer != MIXER_NONE) * (deployment->decode_context_parallel_size > 1 ? 3 : 1) +
            (routes || layer->parameters[MODULE_FEED] > 0);
    }
    const double head_parameters =
        (double)(llm->vocab_size * llm->hidden_size) / deployment->tensor_parallel_size;
    operators.dense.read_s[PRODUCT_PLAIN] +=
        deployment_shard(deployment, deployment->pipeline_parallel_size - 1).head_bytes /
        gpu->bandwidth_bytes_per_s;
    operators.logits_s = 2 * head_parameters / deployment_plain_flops(deployment);
    add_all_reduces(deployment, all_reduces, tiny_all_reduces, &operators);
    add_sends(deployment, &operators);
    if (expert_layers > 0) {
        add_routing(deployment, expert_layers, &operators);
    }
    return operators;
}
