/* CONSTANT(name, prior, deviation, fitted)
 *
 * A prior is a round figure from timings of single kernels, or from how the engine works, and its
 * deviation is how far off that may be, as a logarithm. `make validate` fits the last column. */

/* Shares of the datasheet's memory bandwidth. The third multiplies the first, for quantized experts
 * that the GPU must widen. */
CONSTANT(weight_bandwidth, 0.9, 0.05, 0.911)
CONSTANT(kv_bandwidth, 0.85, 0.06, 0.842)
CONSTANT(widened_bandwidth, 0.55, 0.15, 0.638)

/* Shares of the datasheet's rate for that number format. */
CONSTANT(plain_flops, 0.75, 0.08, 0.735)
CONSTANT(fp8_flops, 0.6, 0.15, 0.598)
CONSTANT(block_scaled_flops, 0.5, 0.2, 0.541)
CONSTANT(fp4_flops, 0.45, 0.2, 0.406)
CONSTANT(attention_flops, 0.55, 0.15, 0.544)

/* Before Ampere there is no FlashAttention, and the kernels that stand in reach this share of it. */
CONSTANT(fallback_attention, 0.5, 0.5, 0.5)

/* On Blackwell, block-scaled and widening kernels were written for Hopper, and reach this share of
 * what they do there. Widening ones compute no faster than on Hopper. */
CONSTANT(blackwell_ported, 0.75, 0.1, 0.754)
CONSTANT(blackwell_widened_flops, 0.5, 0.2, 0.5)

/* Experts reach this share of a dense product's rate, and half of that at this width. */
CONSTANT(expert_flops, 0.6, 0.3, 0.498)
CONSTANT(expert_half_rate_width, 300, 0.5, 450)
/* The busiest GPU's excess of experts to read, over what independent routing would give. */
CONSTANT(expert_imbalance, 1, 0.4, 0.923)

/* Of a product's reading and computing, the part of the shorter that the longer does not hide. */
CONSTANT(serial_share, 0.2, 0.5, 0.2)
CONSTANT(expert_serial_share, 0.6, 0.3, 0.665)
/* How much longer KV reads take in a step that also prefills. */
CONSTANT(mixed_kv_share, 0.5, 0.7, 0.498)
/* Reads and writes of a token's hidden state in a layer, and of its copies for the experts. */
CONSTANT(hidden_passes, 10, 0.4, 9.85)
CONSTANT(permute_passes, 2, 0.7, 1.99)

/* The GPU's time for a kernel that has next to no work, and factors on it. */
CONSTANT(kernel_s, 4e-6, 0.3, 3.34e-06)
CONSTANT(blackwell_latency, 1, 0.2, 0.895)
CONSTANT(trtllm_latency, 1, 0.2, 0.851)
/* More for a layer of experts whose weights the GPU must widen. */
CONSTANT(widened_expert_s, 15e-6, 0.3, 1.67e-05)

/* Collectives: the share of a link's rate, and the latency of one. A ring and a network add to it. */
CONSTANT(link_bandwidth, 0.65, 0.2, 0.663)
CONSTANT(all_reduce_s, 7e-6, 0.4, 5.7e-06)
CONSTANT(exchange_s, 15e-6, 0.6, 1.75e-05)
CONSTANT(ring_s, 25e-6, 0.6, 2.67e-05)
CONSTANT(network_s, 20e-6, 0.6, 2.02e-05)

/* AMD's kernels, as factors on NVIDIA's. */
CONSTANT(amd_bandwidth, 0.8, 0.3, 0.763)
CONSTANT(amd_flops, 0.6, 0.3, 0.522)
CONSTANT(amd_latency, 1, 0.3, 1.15)

/* The host's time between steps, and more where it does not schedule while the GPU runs. */
CONSTANT(host_s, 0.3e-3, 0.7, 0.000289)
CONSTANT(scheduler_s, 1e-3, 0.7, 0.000751)

/* For each request in a batch: its inputs, its sampling and its output. */
CONSTANT(vllm_sequence_s, 15e-6, 0.7, 1.19e-05)
CONSTANT(sglang_sequence_s, 15e-6, 0.7, 1.95e-05)
CONSTANT(trtllm_sequence_s, 15e-6, 0.7, 9.68e-06)

/* The host's time to launch a kernel outside a CUDA graph. */
CONSTANT(launch_s, 30e-6, 0.6, 3.46e-05)

/* The front end's time for a request, and to tokenize one token of its prompt. */
CONSTANT(vllm_front_end_s, 20e-3, 1, 0.0166)
CONSTANT(sglang_front_end_s, 20e-3, 1, 0.0629)
CONSTANT(trtllm_front_end_s, 20e-3, 1, 0.0198)
CONSTANT(tokenize_s, 3e-6, 0.7, 4.37e-06)
