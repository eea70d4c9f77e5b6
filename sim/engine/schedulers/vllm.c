/* vLLM V1: one token budget for prefill and decode alike. */
#include "sim/engine/internals.h"

/* Running requests go first; a step that preempts admits no one. */
void fill_mixed_batch(Replica *replica, Batch *batch)
{
    continue_running(replica, batch);
    if (batch->preempted == 0) {
        admit_waiting(replica, batch, false);
    }
}

const Scheduler scheduler_vllm = {.fill_batch = fill_mixed_batch, .idle_check_steps = 32};
