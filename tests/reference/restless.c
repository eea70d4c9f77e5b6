#include "tests/reference/restless.h"

#include "sim/base/numbers.h"

/* No part has a create(), so each one's state is its host. */

static int64_t below(KvsimHost *host, int64_t limit)
{
    return (int64_t)(host->random(host) * (double)limit);
}

static bool one_in(KvsimHost *host, int64_t times)
{
    return below(host, times) == 0;
}

static int64_t some_blocks(KvsimHost *host)
{
    return below(host, 2 + host->state(host).total_blocks / 2);
}

static void meddle_with_queue(KvsimHost *host)
{
    const KvsimJob *job = host->waiting_after(host, NULL);
    while (job != NULL && one_in(host, 2)) {
        job = host->waiting_after(host, job);
    }
    if (job == NULL) {
        return;
    }
    switch (below(host, 6)) {
    case 0:
        host->reserve(host, job, some_blocks(host));
        break;
    case 1:
        host->reserve(host, job, 0);
        break;
    case 2:
        host->want(host, job);
        break;
    case 3:
        host->prefetch(host, job, some_blocks(host));
        break;
    case 4:
        host->reorder(host);
        break;
    default:
        host->forecast(host, 1 + below(host, NS_PER_S), host->hit_tokens(host, job));
    }
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    (void)job;
    KvsimHost *host = state;
    meddle_with_queue(host);
    if (event != KVSIM_EVENT_TIMER && one_in(host, 3)) {
        const int64_t step_ns = s_to_ns(host->state(host).config->step.fixed_s);
        host->wake_at(host, host->now_ns(host) + step_ns * below(host, 12) / 2);
    }
}

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    (void)job, (void)offer;
    KvsimHost *host = state;
    if (one_in(host, 4)) {
        meddle_with_queue(host);
    }
    if (one_in(host, 100)) {
        return (KvsimVerdict){.action = KVSIM_REFUSE};
    }
    if (one_in(host, 3)) {
        return (KvsimVerdict){.action = one_in(host, 2) ? KVSIM_HOLD : KVSIM_PASS_OVER};
    }
    return (KvsimVerdict){KVSIM_START, one_in(host, 2) ? some_blocks(host) : 0, 0};
}

static int64_t rank_job(void *state, const KvsimJob *job)
{
    (void)job;
    return below(state, 4);
}

/* Anyone but the oldest. */
static const KvsimJob *choose_victim(void *state, const KvsimJob *needy, bool *swap)
{
    (void)needy;
    KvsimHost *host = state;
    *swap = one_in(host, 2);
    const KvsimJob *victim = host->running_before(host, NULL);
    for (int64_t back = below(host, host->state(host).running - 1); back > 0; back--) {
        victim = host->running_before(host, victim);
    }
    return victim;
}

static const KvsimPart ALLOCATION = {
    .name = "restless",
    .summary = "starts, holds, passes over, refuses and reserves at random",
    .decision = KVSIM_ALLOCATION,
    .notify = notify,
    .allocation = &(const KvsimAllocation){.admit = admit},
};

static const KvsimPart ORDER = {
    .name = "restless",
    .summary = "shuffles the queue",
    .decision = KVSIM_ORDER,
    .order = &(const KvsimOrder){.rank = rank_job},
};

static const KvsimPart VICTIM = {
    .name = "restless",
    .summary = "preempts anyone but the oldest",
    .decision = KVSIM_VICTIM,
    .victim = &(const KvsimVictim){.choose = choose_victim},
};

static const KvsimPolicy POLICY = {
    .name = "restless",
    .summary = "does at random whatever a policy may",
    .allocation = "restless",
    .order = "restless",
    .victim = "restless",
};

static const KvsimPlugin PLUGIN = {
    .abi = KVSIM_POLICY_ABI,
    .parts = (const KvsimPart *const[]){&ALLOCATION, &ORDER, &VICTIM, NULL},
    .policies = (const KvsimPolicy *const[]){&POLICY, NULL},
};

const KvsimPlugin *const RESTLESS_PLUGINS[1] = {&PLUGIN};
