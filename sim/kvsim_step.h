/* How long a step takes: the coefficients of one model on one replica. Part of kvsim.h. */
#ifndef KVSIM_STEP_H
#define KVSIM_STEP_H

#include <stdbool.h>
#include <stdint.h>

/* step = fixed + sequences x sequence + tokens x token overhead
 *      + max(weight read, tokens x token), and the same for the experts that the batch touches
 *      + context x KV read + pairs x attention, and the same for sliding-window layers.
 *
 * A field left at 0 adds nothing, so setting `fixed_s` alone gives a constant step time. */
typedef struct {
    double fixed_s;
    double sequence_s;       /* per request in the batch: logits, sampling, a hybrid's state */
    double token_overhead_s; /* per token: all-reduce, norms, activations */

    double weight_read_s;
    double token_s;        /* the matrix products of one token */
    double expert_read_s;  /* of all routed experts */
    double expert_token_s; /* one token's products in its experts */
    double expert_share;   /* of the experts, those that one token uses */
    double serial_share;   /* of the lesser side of each max(), the part that adds to it anyway */

    double kv_read_s;        /* per context token */
    double mixed_kv_read_s;  /* added to that in a step that also prefills */
    double attention_pair_s; /* per pair of a prefilled token and one that it attends to */
    double window_kv_read_s, window_pair_s;
    double window_tokens;

    double tile_overlap; /* share of the exposed memory traffic to hide behind compute */
} KvsimStepModel;

/* What bends the straight lines of a KvsimStepModel, operator by operator. A field left at 0 has no
 * effect, except that routing is always taken to be uneven. Later releases add fields at the end.
 */
typedef struct {
    /* A batch of up to `graph_tokens` replays a CUDA graph, and is padded to that graph's size. Any
     * other launches its kernels one by one, which keeps the host busy for `launch_s`. */
    int32_t graph_tokens;
    bool graphs_take_prefills;
    double launch_s;

    /* A small all-reduce is sent whole to every peer. That adds this much for each token, up to
     * the latency of a ring, which then takes over. */
    double one_shot_token_s, ring_latency_s;

    int32_t expert_ranks;       /* data-parallel ranks whose tokens go through the same experts */
    double expert_serial_share; /* `serial_share`, for the experts */
    /* With whole experts on each GPU, the busiest one reads this many times sqrt(t (1 - t)) more
     * than the mean share t of them. */
    double expert_imbalance;

    /* Above 0, ranks that all have enough tokens run their batches as two halves, and hide this
     * share of `token_overhead_s`: the exchange of tokens with the experts. */
    double dual_batch_share;
} KvsimStepOperators;

#endif
