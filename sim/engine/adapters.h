/* Multi-LoRA: a batch has at most `max_loras` adapters, each in a slot on the GPU. An adapter that
 * has no slot takes the least recently used one, and the step waits while it loads. */
#ifndef SIM_ENGINE_ADAPTERS_H
#define SIM_ENGINE_ADAPTERS_H

#include "sim/engine/internals.h"

/* Notes the adapters of the running jobs that are in the batch. */
void adapters_start_pass(Replica *replica, const Batch *batch);
bool adapter_can_join(const Replica *replica, uint64_t adapter);
/* NULL if there is none. */
Job *first_skipped_that_can_join(const Replica *replica);
void adapter_join(Replica *replica, uint64_t adapter);

#endif
