/* SGLang's retraction. The request that has generated most is the last to go, so it finishes. */
#include "sim/policy.h"

static const KvsimJob *choose(void *state, const KvsimJob *needy, bool *swap)
{
    (void)needy, (void)swap;
    KvsimHost *host = state;
    const KvsimJob *victim = host->running_before(host, NULL);
    for (const KvsimJob *job = victim; job != NULL; job = host->running_before(host, job)) {
        if (job->generated_tokens != victim->generated_tokens
                ? job->generated_tokens < victim->generated_tokens
                : job->prompt_tokens > victim->prompt_tokens) {
            victim = job;
        }
    }
    return victim;
}

const KvsimPart victim_fewest_generated = {
    .name = "fewest-generated",
    .summary = "SGLang: the request with the fewest output tokens, then the longest prompt",
    .decision = KVSIM_VICTIM,
    .victim = &(const KvsimVictim){.choose = choose},
};
