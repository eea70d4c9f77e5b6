/* How long a step takes: the coefficients of one model on one replica. Part of kvsim.h. */
#ifndef KVSIM_STEP_H
#define KVSIM_STEP_H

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

#endif
