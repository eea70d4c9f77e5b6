/* An engine's start-up: it lays out the KV cache, budgets memory, sizes the pool and checks that it
 * can serve. `size` reports this and every replay begins with it, so the two cannot disagree. */
#ifndef MODELS_STARTUP_H
#define MODELS_STARTUP_H

#include "models/memory_budget.h"
#include "models/pool_layout.h"

/* Why the engine would refuse to start. Of several, the first in this order is
 * given, so those that also stop a replay come first. */
typedef enum {
    STARTUP_OK,
    STARTUP_NO_KV_MEMORY,
    STARTUP_STATES_NEED_CHUNKS,
    STARTUP_BLOCK_EXCEEDS_BUDGET,
    STARTUP_LENGTH_EXCEEDS_POOL,
    STARTUP_POOL_EXCEEDS_GPU, /* a pool that an option sets */
    STARTUP_LENGTH_EXCEEDS_MODEL,
    STARTUP_LENGTH_EXCEEDS_BUDGET, /* and prefills are not chunked */
    STARTUP_SEQS_EXCEED_STATES,
    STARTUP_SLICE_SPLITS_SCALES,
    STARTUP_SHARE_EXCEEDS_FREE_MEMORY,
    STARTUP_GPU_LACKS_KERNELS
} StartupFault;

typedef struct {
    PoolLayout layout;
    /* Of the pipeline stage that has room for the fewest blocks. A pool that an option sets takes
     * its bytes from the headroom, or gives them to it. */
    MemoryBudget budget;
    int32_t stage;
    int64_t block_bytes;      /* on one GPU of that stage */
    int64_t rank_block_bytes; /* over all GPUs of a data-parallel rank */
    bool pool_is_set;         /* by an option, in place of the budget */
    bool model_fits;          /* false if the budget has no room for KV, whatever sets the pool */
    int64_t kv_blocks;        /* usable, of one rank; negative with no GPU and no such option */
    int64_t null_blocks;      /* that the engine counts and never uses */
    int32_t max_model_len;    /* 0 is no limit */
    int32_t longest_len;      /* the largest max_model_len that the pool allows; 0 is none */
    int32_t longest_prompt;   /* that is ever admitted; in vLLM 0.19 it can be less */
    StartupFault fault;
} Startup;

/* Fails only where there is no layout. An engine that would not start is a `fault`. */
bool startup_run(const Deployment *deployment, const EngineSettings *settings, Startup *startup,
                 KvsimError *error);

/* The fault as a clause, with what to do about it. */
const char *startup_explain(Arena *arena, const Deployment *deployment,
                            const EngineSettings *settings, const Startup *startup);

/* The figures that the engine logs: its "GPU KV cache size" and "Maximum concurrency". */
int64_t startup_logged_tokens(const Deployment *deployment, const EngineSettings *settings,
                              const Startup *startup);
double startup_logged_concurrency(const Deployment *deployment, const EngineSettings *settings,
                                  const Startup *startup);
/* The usable blocks' tokens. With several groups no one figure is right, so it is the logged one.
 */
int64_t startup_pool_tokens(const Deployment *deployment, const EngineSettings *settings,
                            const Startup *startup);

#endif
