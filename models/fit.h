/* Whether a demand fits a deployment, and what would make it fit. */
#ifndef MODELS_FIT_H
#define MODELS_FIT_H

#include "models/startup.h"

/* So many requests at once on one replica, each of so many tokens. */
typedef struct {
    int64_t context_tokens, concurrency;
} Demand;

/* The context to plan for where none is asked for: max_model_len if that is above 0, and otherwise
 * 8,192 tokens or the model's longest, whichever is less. */
int64_t fit_default_context(const Llm *llm, int32_t max_model_len);

/* The requests of that length that the pools of all ranks hold at once. For a hybrid model it is
 * not the "maximum concurrency" that vLLM logs. */
int64_t fit_concurrency(const Deployment *deployment, const EngineSettings *settings,
                        const Startup *startup, int64_t context_tokens);
/* What the tightest GPU lacks, to start and to hold the demand; 0 if it lacks nothing. */
double fit_shortfall_bytes(const Deployment *deployment, const EngineSettings *settings,
                           const Startup *startup, Demand demand);
/* Whether the engine starts, and holds the demand. */
bool fit_holds(const Deployment *deployment, const EngineSettings *settings, const Startup *startup,
               Demand demand);

/* The same for a deployment that has not been started, and whose split may be refused. */
bool fit_starts_and_holds(const Deployment *deployment, const EngineSettings *settings,
                          Demand demand);

/* The split over the fewest GPUs that holds the demand. Tensor parallelism spans nodes only where
 * nothing else holds it. Of equal splits, it prefers fewer pipeline stages, then fewer
 * data-parallel ranks, then no context parallelism. False if there is none. */
bool fit_fewest_gpus(const Deployment *deployment, const EngineSettings *settings, Demand demand,
                     bool may_pipeline, Deployment *fewest);

/* Changes of which any one is enough, as options: "--quantization fp8, or --gpu h200". NULL if none
 * is. FP8 is never offered on a GPU that has no FP8 units. */
const char *fit_remedies(Arena *arena, const Deployment *deployment, const EngineSettings *settings,
                         Demand demand);

#endif
