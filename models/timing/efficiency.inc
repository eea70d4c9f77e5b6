/* CONSTANT(name, prior, deviation, fitted)
 *
 * A prior is a round figure from timings of single kernels, or from how the engine works, and its
 * deviation is how far off that may be, as a logarithm. `make validate` fits the last column. */

/* Shares of the datasheet's memory bandwidth. The third multiplies the first, for quantized experts
 * that the GPU must widen. */
CONSTANT(weight_bandwidth, 0.9, 0.05, 0.9)
CONSTANT(kv_bandwidth, 0.85, 0.06, 0.83)
CONSTANT(widened_bandwidth, 0.55, 0.15, 0.54)

/* Shares of the datasheet's rate for that number format. */
CONSTANT(plain_flops, 0.75, 0.08, 0.76)
CONSTANT(fp8_flops, 0.6, 0.15, 0.58)
CONSTANT(block_scaled_flops, 0.5, 0.2, 0.45)
CONSTANT(fp4_flops, 0.45, 0.2, 0.39)
CONSTANT(attention_flops, 0.55, 0.15, 0.56)

/* Experts reach this share of a dense product's rate, and half of that at this width. */
CONSTANT(expert_flops, 0.6, 0.3, 0.6)
CONSTANT(expert_half_rate_width, 300, 0.5, 350)
/* The busiest GPU's excess of experts to read, over what independent routing would give. */
CONSTANT(expert_imbalance, 1, 0.4, 1.1)

/* Of a product's reading and computing, the part of the shorter that the longer does not hide. */
CONSTANT(serial_share, 0.2, 0.5, 0.2)
CONSTANT(expert_serial_share, 0.6, 0.3, 0.55)
/* How much longer KV reads take in a step that also prefills. */
CONSTANT(mixed_kv_share, 0.5, 0.7, 0.4)
/* Reads and writes of a token's hidden state in a layer, and of its copies for the experts. */
CONSTANT(hidden_passes, 10, 0.4, 10)
CONSTANT(permute_passes, 2, 0.7, 2.5)

/* The GPU's time for a kernel that has next to no work, and factors on it. */
CONSTANT(kernel_s, 4e-6, 0.3, 3.8e-6)
CONSTANT(blackwell_latency, 1, 0.2, 0.85)
CONSTANT(trtllm_latency, 1, 0.2, 0.85)

/* Collectives: the share of a link's rate, and the latency of one. A ring and a network add to it. */
CONSTANT(link_bandwidth, 0.65, 0.2, 0.65)
CONSTANT(all_reduce_s, 7e-6, 0.4, 6.5e-6)
CONSTANT(exchange_s, 15e-6, 0.6, 13e-6)
CONSTANT(ring_s, 25e-6, 0.6, 29e-6)
CONSTANT(network_s, 20e-6, 0.6, 30e-6)

/* AMD's kernels, as factors on NVIDIA's. */
CONSTANT(amd_bandwidth, 0.8, 0.3, 0.77)
CONSTANT(amd_flops, 0.6, 0.3, 0.54)
CONSTANT(amd_latency, 1, 0.3, 1.2)

/* The host's time between steps, and more where it does not schedule while the GPU runs. */
CONSTANT(host_s, 0.3e-3, 0.7, 0.45e-3)
CONSTANT(scheduler_s, 1e-3, 0.7, 1e-3)

/* For each request in a batch: its inputs, its sampling and its output. */
CONSTANT(vllm_sequence_s, 15e-6, 0.7, 15e-6)
CONSTANT(sglang_sequence_s, 15e-6, 0.7, 20e-6)
CONSTANT(trtllm_sequence_s, 15e-6, 0.7, 9e-6)

/* The host's time to launch a kernel outside a CUDA graph. */
CONSTANT(vllm_launch_s, 30e-6, 0.6, 30e-6)
CONSTANT(sglang_launch_s, 30e-6, 0.6, 45e-6)
CONSTANT(trtllm_launch_s, 30e-6, 0.6, 35e-6)

/* The front end's time for a request, and to tokenize one token of its prompt. */
CONSTANT(vllm_front_end_s, 20e-3, 1, 25e-3)
CONSTANT(sglang_front_end_s, 20e-3, 1, 60e-3)
CONSTANT(trtllm_front_end_s, 20e-3, 1, 30e-3)
CONSTANT(tokenize_s, 3e-6, 0.7, 3.5e-6)
