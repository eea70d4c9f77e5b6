/* The options that say what a replica runs on: model, GPU, data types, KV pool and step times.
 *
 *     hardware_open()       reads them; `gpu`, if there is one, then gives vLLM's defaults for it
 *     hardware_configure()  once the batch limits are known, fills in the pool and the step model
 */
#ifndef SCENARIOS_HARDWARE_H
#define SCENARIOS_HARDWARE_H

#include "models/memory_budget.h"

struct Options;

typedef enum {
    STEPS_CONSTANT,   /* --step-time */
    STEPS_DATASHEET,  /* estimated */
    STEPS_CALIBRATED, /* --profile, made for this very deployment */
    STEPS_RESCALED    /* --profile, made for another */
} StepSource;

typedef struct {
    const struct Options *options;
    Deployment deployment; /* `llm` and `gpu` are each NULL if not given */
    int32_t gpus_per_replica;
    /* vLLM's defaults: for the GPU (those of a small one if there is none), and the model's
     * longest context (0 if there is none). */
    int32_t default_max_num_seqs, default_max_num_batched_tokens, default_max_model_len;
    double host_bytes_per_s; /* one way, over all of a replica's GPUs; 0 with no GPU */

    /* From hardware_configure(). */
    StepSource step_source;
    double step_error;      /* known relative error of the step times; see --step-time-scale */
    const char *step_label; /* such as "datasheet estimate, typically within 8%" */
    const char *warnings[8];
    int32_t warning_count;
} Hardware;

bool hardware_open(Arena *arena, const struct Options *options, Hardware *hardware,
                   KvsimError *error);

/* Reads the engine's block size, batch limits, max_model_len, async_scheduling, max_loras and
 * num_speculative_tokens. Fills `step`, and the engine's kv_blocks, block_bytes, state_blocks,
 * lora_load_ns and draft_token_ns. Refuses a pool that cannot hold one request of max_model_len
 * only if `explicit_max_model_len`; a max_model_len of -1 becomes the longest that fits. */
bool hardware_configure(Arena *arena, Hardware *hardware, bool explicit_max_model_len,
                        KvsimConfig *config, KvsimError *error);

/* "constant", "datasheet", "calibrated" or "rescaled". */
const char *step_source_name(StepSource source);

#endif
