/* Evicts from the idle leaf that was stored first, whatever has hit it since. */
#include "sim/policy.h"

static KvsimRank rank(void *state, const KvsimRun *run)
{
    (void)state;
    return (KvsimRank){.rank = run->stored_order};
}

const KvsimPart eviction_fifo = {
    .name = "fifo",
    .summary = "first stored first, whatever has hit it since",
    .decision = KVSIM_EVICTION,
    .eviction = &(const KvsimEviction){.rank = rank},
};

const KvsimPolicy policy_fifo = {
    .name = "fifo",
    .summary = "vLLM V1, but evicting what was stored first",
    .eviction = "fifo",
};
