/* TensorRT-LLM's GUARANTEED_NO_EVICT: a request starts only if every request can then reach its
 * longest output, so none is preempted. The blocks are counted and not taken, so cached ones stay
 * until they are needed. */
#include "sim/policies/output_cap.h"

typedef struct {
    KvsimHost *host;
    int64_t longest_blocks; /* of any request so far, which spares walking a batch with room */
} Guaranteed;

static int64_t max_blocks(KvsimHost *host, const KvsimEngine *engine, const KvsimJob *job)
{
    return final_blocks(host, engine, job, output_cap_tokens(engine, job));
}

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    Guaranteed *guaranteed = state;
    KvsimHost *host = guaranteed->host;
    const KvsimState replica = host->state(host);
    const KvsimEngine *engine = &replica.config->engine;
    const int64_t blocks = max_blocks(host, engine, job);
    guaranteed->longest_blocks = MAX(guaranteed->longest_blocks, blocks);
    int64_t room = offer->available_blocks - offer->needed_blocks -
                   (blocks - blocks_holding(host, known_tokens(job)));
    if (room < replica.running * guaranteed->longest_blocks) {
        for (const KvsimJob *other = host->running_before(host, NULL); other != NULL && room >= 0;
             other = host->running_before(host, other)) {
            room -= max_blocks(host, engine, other) - other->held_blocks;
        }
    }
    return (KvsimVerdict){.action = room >= 0 ? KVSIM_START : KVSIM_HOLD};
}

static void *create(KvsimHost *host)
{
    Guaranteed *guaranteed = host->allocate(host, 1, sizeof(Guaranteed));
    guaranteed->host = host;
    return guaranteed;
}

const KvsimPart allocation_guaranteed = {
    .name = "guaranteed",
    .summary = "TensorRT-LLM: start only if all can reach max_tokens, or else max_model_len",
    .decision = KVSIM_ALLOCATION,
    .create = create,
    .allocation = &(const KvsimAllocation){.admit = admit},
};
