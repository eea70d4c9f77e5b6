/* vLLM V0: a step is all prefill if any prompt can start, and otherwise all decode. No prompt
 * starts while a request is swapped out. */
#include "sim/engine/fastpath/steady_decode.h"

static bool head_is_swapped(const Replica *replica)
{
    const Job *head = queue_after(&replica->queue, NULL);
    return head != NULL && head->view.swapped_tokens > 0;
}

static void fill_batch(Replica *replica, Batch *batch)
{
    if (head_is_swapped(replica)) {
        continue_running(replica, batch);
        if (batch->preempted == 0) {
            admit_waiting(replica, batch, true);
        }
        const bool empty = replica->running.count == 0 && batch->preempted == 0;
        replica->queue_changed |= empty || !head_is_swapped(replica);
        if (!empty) {
            return;
        }
    }
    admit_waiting(replica, batch, false);
    replica->queue_changed |= replica->running.count > 0 && head_is_swapped(replica);
    if (batch->entries.count > 0) {
        steady_materialize_all(replica);
    } else {
        continue_running(replica, batch);
    }
}

const Scheduler scheduler_vllm_v0 = {
    .fill_batch = fill_batch, .separates_prefill = true, .idle_check_steps = 1};
