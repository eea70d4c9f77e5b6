/* vLLM's victim: the request that was admitted or resumed last. */
#include "sim/policy.h"

static const KvsimJob *choose(void *state, const KvsimJob *needy, bool *swap)
{
    (void)needy, (void)swap;
    KvsimHost *host = state;
    return host->running_before(host, NULL);
}

const KvsimPart victim_newest = {
    .name = "newest",
    .summary = "the request that was admitted last",
    .decision = KVSIM_VICTIM,
    .victim = &(const KvsimVictim){.choose = choose},
};
