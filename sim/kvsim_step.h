/* How long a step takes: the coefficients of one model on one replica. Part of kvsim.h. */
#ifndef KVSIM_STEP_H
#define KVSIM_STEP_H

/* step = fixed + max(weight read, tokens x token) + context x KV read + pairs x attention.
 * Setting `fixed_s` alone gives a constant step time. */
typedef struct {
    double fixed_s;
    double weight_read_s;
    double token_s;          /* the matrix products of one token */
    double kv_read_s;        /* per context token */
    double attention_pair_s; /* per pair of a prefilled token and one that it attends to */
} KvsimStepModel;

#endif
