/* The options that say what a replica runs on: model, GPU, data types, KV pool and step times.
 *
 *     hardware_load()  reads them, and gives vLLM's defaults for the GPU
 *     hardware_fit()   once the engine's limits are known, fills in the pool and the step model */
#ifndef SCENARIOS_HARDWARE_HARDWARE_H
#define SCENARIOS_HARDWARE_HARDWARE_H

#include "models/startup.h"
#include "models/timing/measured.h"
#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"

typedef enum {
    STEPS_CONSTANT,   /* --step-time */
    STEPS_DATASHEET,  /* estimated */
    STEPS_CALIBRATED, /* --profile, made for this very deployment */
    STEPS_RESCALED    /* --profile, made for another */
} StepSource;

typedef struct {
    Deployment deployment;         /* `llm` and `gpu` are each NULL if not given */
    Deployment draft;              /* `llm` is NULL without --draft-model */
    const Profile *profile;        /* or NULL */
    int32_t gpus_per_replica;      /* of all its data-parallel ranks */
    const KvsimKvGroup *kv_groups; /* that --kv-groups gives */
    int32_t kv_group_count;
    /* What vLLM defaults to on this GPU, or on a small one if there is none. */
    int32_t default_max_num_seqs, default_max_num_batched_tokens;
    int32_t default_max_model_len; /* the model's longest context; 0 if there is none */
    double host_bytes_per_s;       /* one way, over all GPUs of one rank; 0 with no GPU */

    KvsimRole role; /* set between the two calls */

    /* From hardware_fit(). */
    int64_t
        state_slots;   /* requests that SGLang's pool of recurrent states lets run; 0 is no limit */
    int64_t kv_tokens; /* that one rank's pool holds, as `size` gives them */
    StepSettings step_settings;
    StepSource step_source;
    const MeasuredProfile *measured; /* under --profile measured, or NULL */
    /* The share that the mean TPOT stays within four times in five; 0 for constant times. To see
     * what it does to an answer, multiply --step-time-scale by 1 - error and by 1 + error. */
    double step_error;
    double ttft_error;      /* the same for the mean client TTFT */
    const char *step_label; /* a sentence */
} Hardware;

/* Also sets the defaults that follow from the model: the block size that its kernels need, and
 * whether prefixes are cached. */
bool hardware_load(Arena *arena, Scenario *scenario, Hardware *hardware, Notes *notes,
                   KvsimError *error);

/* Starts the engine whose limits `config` has, and fills in the rest: the KV groups, the block
 * size, the pool, the parallelism and the step times. A max_model_len of 0 becomes the model's, and
 * -1 the longest that fits. It refuses a model that leaves no room for KV, and a max_model_len
 * above 0 that the pool cannot hold. Whatever else would stop the engine gets a warning. */
bool hardware_fit(Arena *arena, const Scenario *scenario, Hardware *hardware, KvsimConfig *config,
                  Notes *notes, KvsimError *error);

/* What hardware_fit() starts the engine with, for a study that replays nothing. */
EngineSettings hardware_engine_settings(const Scenario *scenario, const Hardware *hardware,
                                        const KvsimEngine *engine, Notes *notes);
/* The options that set the pool, in place of the memory budget. The first that is given wins. */
enum {
    POOL_AS_USABLE_BLOCKS,
    POOL_WITH_NULL_BLOCK,
    POOL_AS_BYTES,
    POOL_OPTION_COUNT
};
extern const char *const POOL_OPTIONS[POOL_OPTION_COUNT];

bool hardware_pool_is_set(const Scenario *scenario);

/* Adds "model" and "gpu" (names, or null), "gpus_per_replica", and "step_time": {"source",
 * "error", "ttft_error", "label"}. The source is "constant", "datasheet", "calibrated" or
 * "rescaled". */
void hardware_describe(Arena *arena, const Hardware *hardware, cJSON *object);

#endif
