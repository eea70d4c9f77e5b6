/* Where a prefill chunk may end. A recurrent state is saved only where a step ends, so in the
 * `align` mode chunks end on the blocks whose states are worth keeping. */
#include "sim/engine/internals.h"

static int32_t stop_at(int32_t stop, int32_t start, int32_t end)
{
    return start < stop && stop < end ? stop : end;
}

/* The state after the last whole block is always saved. Recent vLLM also saves the one at which the
 * prompt leaves a prefix that others have, so that the next such prompt can hit it. */
static int32_t aligned_chunk(const Replica *replica, const Job *job, int32_t start, int32_t tokens)
{
    const int32_t block_size = replica->engine->block_size;
    const int32_t known = job_known_tokens(job);
    const int32_t prefill_end = MAX(job->view.prompt_tokens, known - 1);
    const int32_t last_saved = known - known % block_size;
    int32_t end = start + tokens;
    if (start >= prefill_end) {
        return tokens;
    }
    if (replica->kv.layout.vllm_0_19) {
        return end < last_saved ? tokens - tokens % block_size
                                : stop_at(last_saved, start, end) - start;
    }
    const bool block_fits =
        block_size <= cap_chunk(replica, replica->engine->max_num_batched_tokens);
    if (end < prefill_end && (end - end % block_size > start || block_fits)) {
        end -= end % block_size;
    }
    const int32_t fork = job->fork_tokens;
    if (start < fork && fork < end) {
        end = stop_at(fork - (fork - start) % block_size, start, end);
    }
    end = stop_at(blocks_covering(start, block_size) * block_size, start, end);
    return MAX(stop_at(last_saved, start, end) - start, 0);
}

int32_t cut_chunk_to_rules(const Replica *replica, const Batch *batch, const Job *job,
                           int32_t computed_tokens, int32_t tokens)
{
    if (replica->kv.layout.aligns_chunks) {
        tokens = aligned_chunk(replica, job, computed_tokens, tokens);
    }
    const Scheduler *scheduler = replica->group->scheduler;
    return scheduler->cut_chunk != NULL
               ? scheduler->cut_chunk(replica, batch, tokens,
                                      job_known_tokens(job) - computed_tokens)
               : tokens;
}
