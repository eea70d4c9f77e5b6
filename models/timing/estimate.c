#include "models/timing/estimate.h"

#include "sim/base/numbers.h"

const Efficiency FITTED_EFFICIENCY = {
#define CONSTANT(name, prior, deviation, fitted) .name = (fitted),
#include "models/timing/efficiency.inc"
#undef CONSTANT
};

/* The constants as they apply to one kind of GPU under one engine. */
typedef struct {
    const Efficiency *efficiency;
    double bandwidth, flops, latency; /* factors on all operators */
    double product_bandwidth[PRODUCT_COUNT], product_flops[PRODUCT_COUNT]; /* factors on those */
    double sequence_s, front_end_s;
} Platform;

static Platform platform_of(const Operators *operators, const Efficiency *efficiency)
{
    const double by_runtime[RUNTIME_COUNT][2] = {
        {efficiency->vllm_sequence_s, efficiency->vllm_front_end_s},
        {efficiency->sglang_sequence_s, efficiency->sglang_front_end_s},
        {efficiency->trtllm_sequence_s, efficiency->trtllm_front_end_s}};
    const bool amd = operators->vendor == GPU_AMD;
    /* Blackwell's cards for PCIe have the tensor cores of earlier generations. */
    const bool new_tensor_cores = operators->blackwell && !operators->pcie;
    const double ported = new_tensor_cores ? efficiency->blackwell_ported : 1;
    const double widened_flops = new_tensor_cores ? efficiency->blackwell_widened_flops : 1;
    return (Platform){
        .efficiency = efficiency,
        .bandwidth = amd ? efficiency->amd_bandwidth : 1,
        .flops = amd ? efficiency->amd_flops : 1,
        .latency = (amd ? efficiency->amd_latency : 1) *
                   (operators->runtime == RUNTIME_TRTLLM ? efficiency->trtllm_latency : 1),
        .product_bandwidth = {[PRODUCT_PLAIN] = 1,
                              [PRODUCT_WIDENED] = ported,
                              [PRODUCT_8_BIT] = 1,
                              [PRODUCT_BLOCK_SCALED] = ported,
                              [PRODUCT_4_BIT] = 1},
        .product_flops = {[PRODUCT_PLAIN] = efficiency->plain_flops,
                          [PRODUCT_WIDENED] = efficiency->plain_flops * widened_flops,
                          [PRODUCT_8_BIT] = efficiency->fp8_flops,
                          [PRODUCT_BLOCK_SCALED] = efficiency->block_scaled_flops * ported,
                          [PRODUCT_4_BIT] = efficiency->fp4_flops},
        .sequence_s = by_runtime[operators->runtime][0],
        .front_end_s = by_runtime[operators->runtime][1]};
}

static double read_s(const Platform *platform, const Products *products, double widened_share)
{
    double time_s = 0;
    for (ProductKind kind = PRODUCT_PLAIN; kind < PRODUCT_COUNT; kind++) {
        time_s += products->read_s[kind] / platform->product_bandwidth[kind] /
                  (kind == PRODUCT_WIDENED ? widened_share : 1);
    }
    return time_s / (platform->bandwidth * platform->efficiency->weight_bandwidth);
}

static double token_s(const Platform *platform, const Products *products)
{
    double time_s = 0;
    for (ProductKind kind = PRODUCT_PLAIN; kind < PRODUCT_COUNT; kind++) {
        time_s += products->token_s[kind] / platform->product_flops[kind];
    }
    return time_s / platform->flops;
}

static void add_dense(const Platform *platform, const Operators *operators, KvsimStepModel *step)
{
    const Efficiency *efficiency = platform->efficiency;
    step->weight_read_s = read_s(platform, &operators->dense, 1);
    step->token_s = token_s(platform, &operators->dense);
    step->serial_share = MIN(efficiency->serial_share, 1);
    step->sequence_s += operators->logits_s / (platform->flops * efficiency->plain_flops);
    step->token_overhead_s +=
        (efficiency->hidden_passes * operators->hidden_pass_s + operators->activation_s) /
        platform->bandwidth;
}

/* A narrow slice of an expert fills the kernel's tiles poorly. */
static void add_experts(const Platform *platform, const Operators *operators, StepCosts *costs)
{
    const Efficiency *efficiency = platform->efficiency;
    const double tile_share =
        operators->expert_width / (operators->expert_width + efficiency->expert_half_rate_width);
    costs->step.fixed_s +=
        platform->latency * operators->widened_expert_layers * efficiency->widened_expert_s;
    costs->step.expert_share = operators->expert_share;
    costs->step.expert_read_s =
        read_s(platform, &operators->experts, efficiency->widened_bandwidth);
    costs->step.expert_token_s =
        token_s(platform, &operators->experts) / (efficiency->expert_flops * tile_share) +
        efficiency->permute_passes * operators->permute_pass_s / platform->bandwidth +
        operators->gather_token_s / efficiency->link_bandwidth;
    costs->operators.expert_ranks = operators->expert_ranks;
    costs->operators.expert_serial_share = MIN(efficiency->expert_serial_share, 1);
    costs->operators.expert_imbalance = efficiency->expert_imbalance * operators->expert_spread;
}

/* A decode reads its context or multiplies it, whichever takes longer. */
static void add_attention(const Platform *platform, const Operators *operators,
                          KvsimStepModel *step)
{
    const Efficiency *efficiency = platform->efficiency;
    const double share = operators->lacks_flash_attention ? efficiency->fallback_attention : 1;
    const double bandwidth = share * platform->bandwidth * efficiency->kv_bandwidth;
    const double flops = share * platform->flops * efficiency->attention_flops;
    const Attention *growing = &operators->growing;
    const Attention *bounded = &operators->bounded;
    step->kv_read_s = MAX(growing->read_s / bandwidth, growing->decode_pair_s / flops);
    step->mixed_kv_read_s = step->kv_read_s * efficiency->mixed_kv_share;
    step->attention_pair_s = growing->prefill_pair_s / flops;
    step->window_kv_read_s = MAX(bounded->read_s / bandwidth, bounded->decode_pair_s / flops);
    step->window_pair_s = bounded->prefill_pair_s / flops;
    step->window_tokens = operators->bounded_tokens;
    step->sequence_s += operators->state_s / bandwidth;
}

static void add_collectives(const Platform *platform, const Collectives *collectives,
                            double latency_s, KvsimStepModel *step)
{
    const Efficiency *efficiency = platform->efficiency;
    step->fixed_s += platform->latency * (collectives->count * latency_s +
                                          collectives->count_across_nodes * efficiency->network_s);
    step->token_overhead_s += collectives->token_s / efficiency->link_bandwidth;
}

static void add_communication(const Platform *platform, const Operators *operators,
                              StepCosts *costs)
{
    const Efficiency *efficiency = platform->efficiency;
    const Collectives *all_reduces = &operators->all_reduces;
    add_collectives(platform, all_reduces, efficiency->all_reduce_s, &costs->step);
    add_collectives(platform, &operators->exchanges, efficiency->exchange_s, &costs->step);
    add_collectives(platform, &operators->sends, efficiency->exchange_s, &costs->step);
    /* Engines send whole messages only over direct links, and between two GPUs a ring sends as
     * much. */
    if (operators->tensor_parallel_size > 2 &&
        (operators->pcie || all_reduces->count_across_nodes > 0)) {
        costs->step.fixed_s += all_reduces->count * efficiency->ring_s;
    } else if (operators->tensor_parallel_size > 2) {
        costs->operators.one_shot_token_s =
            (operators->one_shot_token_s - all_reduces->token_s) / efficiency->link_bandwidth;
        costs->operators.ring_latency_s = all_reduces->count * efficiency->ring_s;
    }
    if (operators->settings.dual_batch_overlap) {
        costs->operators.dual_batch_share = operators->exchanges.token_s /
                                            efficiency->link_bandwidth /
                                            costs->step.token_overhead_s;
    }
}

/* The host launches collectives as it does kernels. */
static void add_host(const Platform *platform, const Operators *operators, StepCosts *costs)
{
    const Efficiency *efficiency = platform->efficiency;
    const double kernel_s = platform->latency * efficiency->kernel_s *
                            (operators->blackwell ? efficiency->blackwell_latency : 1);
    costs->step.fixed_s += operators->kernels * kernel_s + efficiency->host_s +
                           (operators->settings.async_scheduling ? 0 : efficiency->scheduler_s);
    costs->step.sequence_s += platform->sequence_s;
    costs->operators.graph_tokens = operators->settings.graph_tokens;
    costs->operators.graphs_take_prefills = operators->graphs_take_prefills;
    costs->operators.launch_s =
        efficiency->launch_s *
        (operators->kernels + operators->all_reduces.count + operators->exchanges.count);
    costs->front_end_s = platform->front_end_s;
    costs->front_end_token_s = efficiency->tokenize_s;
}

StepCosts estimate_costs(const Operators *operators, const Efficiency *efficiency)
{
    const Platform platform = platform_of(operators, efficiency);
    StepCosts costs = {.by_operator = true};
    add_dense(&platform, operators, &costs.step);
    if (operators->expert_share > 0) {
        add_experts(&platform, operators, &costs);
    }
    add_attention(&platform, operators, &costs.step);
    add_communication(&platform, operators, &costs);
    add_host(&platform, operators, &costs);
    return costs;
}
