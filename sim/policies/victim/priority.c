/* vLLM's victim under priority scheduling. Equal arrival times are told apart by their order, or
 * two requests could preempt each other for ever. */
#include "sim/policy.h"

static const KvsimJob *choose(void *state, const KvsimJob *needy, bool *swap)
{
    (void)swap;
    KvsimHost *host = state;
    const KvsimJob *victim = needy;
    for (const KvsimJob *job = host->running_before(host, NULL); job != NULL;
         job = host->running_before(host, job)) {
        if (job->priority != victim->priority ? job->priority > victim->priority
                                              : job->order > victim->order) {
            victim = job;
        }
    }
    return victim;
}

const KvsimPart victim_priority = {
    .name = "priority",
    .summary = "the least urgent request, then the latest to arrive",
    .decision = KVSIM_VICTIM,
    .victim = &(const KvsimVictim){.choose = choose},
};
