/* The options that say what a replica runs on: model, GPU, data types, KV pool and step times.
 *
 *     hardware_load()  reads them, and gives vLLM's defaults for the GPU
 *     hardware_fit()   once the engine's limits are known, fills in the pool and the step model */
#ifndef SCENARIOS_HARDWARE_HARDWARE_H
#define SCENARIOS_HARDWARE_HARDWARE_H

#include "models/memory_budget.h"
#include "models/profile.h"
#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"

typedef enum {
    STEPS_CONSTANT,   /* --step-time */
    STEPS_DATASHEET,  /* estimated */
    STEPS_CALIBRATED, /* --profile, made for this very deployment */
    STEPS_RESCALED    /* --profile, made for another */
} StepSource;

typedef struct {
    Deployment deployment;  /* `llm` and `gpu` are each NULL if not given */
    Deployment draft;       /* `llm` is NULL without --draft-model */
    const Profile *profile; /* or NULL */
    int32_t gpus_per_replica;
    /* What vLLM defaults to on this GPU, or on a small one if there is none. */
    int32_t default_max_num_seqs, default_max_num_batched_tokens;
    int32_t default_max_model_len; /* the model's longest context; 0 if there is none */
    double host_bytes_per_s;       /* one way, over all of a replica's GPUs; 0 with no GPU */

    KvsimRole role; /* set between the two calls */

    /* From hardware_fit(). */
    StepSource step_source;
    /* The known relative error of the step times; 0 for constant ones. To see what it does to an
     * answer, multiply --step-time-scale by 1 - error and by 1 + error. */
    double step_error;
    const char *step_label; /* a sentence */
} Hardware;

bool hardware_load(Arena *arena, const Scenario *scenario, Hardware *hardware, Notes *notes,
                   KvsimError *error);

/* Reads the engine's block size, batch limits, async_scheduling, max_loras, num_speculative_tokens
 * and max_model_len. Fills `step`, and the engine's kv_blocks, block_bytes, state_blocks,
 * lora_load_ns and draft_token_ns. A max_model_len of 0 becomes the model's, and -1 the longest
 * that fits. Only one above 0 is refused when the pool cannot hold it. */
bool hardware_fit(Arena *arena, const Scenario *scenario, Hardware *hardware, KvsimConfig *config,
                  Notes *notes, KvsimError *error);

/* The parts of hardware_fit(), for a study that sizes a pool without replaying anything. */
MemorySettings hardware_memory_settings(const Scenario *scenario, const Hardware *hardware,
                                        const KvsimEngine *engine);
/* Whether an option sets the pool, in place of the memory budget. */
bool hardware_pool_is_set(const Scenario *scenario);
/* The usable blocks that an option sets, or -1 if none does. */
int64_t hardware_set_blocks(const Scenario *scenario, const Shard *shard, int32_t block_size,
                            Notes *notes);

/* Adds "model" and "gpu" (names, or null), "gpus_per_replica", and "step_time": {"source",
 * "error", "label"}. The source is "constant", "datasheet", "calibrated" or "rescaled". */
void hardware_describe(Arena *arena, const Hardware *hardware, cJSON *object);

#endif
