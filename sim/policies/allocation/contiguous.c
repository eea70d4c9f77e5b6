/* As servers did before paging: each request takes room for `max_model_len` tokens when it starts,
 * or the whole pool if that is less or there is no such limit. */
#include "sim/policies/output_cap.h"

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    KvsimHost *host = state;
    const KvsimEngine *engine = &host->state(host).config->engine;
    int64_t slot_blocks = engine->kv_blocks;
    if (engine->max_model_len > 0) {
        slot_blocks = MIN(slot_blocks, blocks_holding(host, engine->max_model_len));
    }
    const int64_t empty_blocks = slot_blocks - blocks_holding(host, known_tokens(job));
    const bool fits = offer->needed_blocks + empty_blocks <= offer->available_blocks;
    return (KvsimVerdict){.action = fits ? KVSIM_START : KVSIM_HOLD, .total_blocks = slot_blocks};
}

const KvsimPart allocation_contiguous = {
    .name = "contiguous",
    .summary = "reserve max_model_len for each request",
    .decision = KVSIM_ALLOCATION,
    .allocation = &(const KvsimAllocation){.admit = admit},
};
