/* Whether a demand fits a deployment, and what would make it fit. */
#ifndef MODELS_FIT_H
#define MODELS_FIT_H

#include "models/memory_budget.h"

/* So many requests at once, each of so many tokens. */
typedef struct {
    int64_t context_tokens, concurrency;
    int64_t window_tokens; /* the most that a sliding layer holds; 0 charges it as full attention */
} Demand;

/* The context to plan for where none is asked for: max_model_len if that is above 0, and otherwise
 * 8,192 tokens or the model's longest, whichever is less. */
int64_t fit_default_context(const Llm *llm, int32_t max_model_len);

/* What one of the requests holds of a shard: whole blocks of KV, and any fixed state. */
double fit_request_bytes(const Shard *shard, int32_t block_size, Demand demand);
/* What the tightest GPU lacks; 0 or less if the demand fits. */
double fit_shortfall_bytes(const MemoryBudget *budget, int32_t block_size, Demand demand);

/* The split over the fewest GPUs that holds the demand. Tensor parallelism stays within a machine
 * of eight GPUs, and is preferred to pipelining. False if there is none. */
bool fit_fewest_gpus(const Deployment *deployment, const MemorySettings *settings, Demand demand,
                     bool may_pipeline, Deployment *fewest);

/* Changes of which any one is enough, as options: "--quantization fp8, or --gpu h200". NULL if none
 * is. FP8 is never offered on a GPU that has no FP8 units. */
const char *fit_remedies(Arena *arena, const Deployment *deployment, const MemorySettings *settings,
                         Demand demand, bool may_pipeline);

#endif
