/* Locks a prompt's blocks while its request still queues, in queue order as blocks come free. The
 * locks are kept even when a running request needs the blocks. */
#include "sim/policies/output_cap.h"

static void lock_prompt(KvsimHost *host, const KvsimJob *job)
{
    bool *locked = host->notes(host, job);
    const int64_t blocks = blocks_holding(host, known_tokens(job) - host->hit_tokens(host, job));
    *locked = host->reserve(host, job, blocks) == blocks;
}

/* The head is always looked at again, since its cached prefix may have gone. */
static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    KvsimHost *host = state;
    if (event != KVSIM_EVENT_ARRIVED && event != KVSIM_EVENT_FINISHED &&
        event != KVSIM_EVENT_LEFT) {
        return;
    }
    const KvsimJob *head = host->waiting_after(host, NULL);
    for (const KvsimJob *next = head; next != NULL; next = host->waiting_after(host, next)) {
        const bool *locked = host->notes(host, next);
        if (next == head || !*locked || next->reserved_blocks == 0) {
            lock_prompt(host, next);
            if (!*locked) {
                return;
            }
        }
    }
    if (event == KVSIM_EVENT_ARRIVED) { /* it may be too far back to have been seen */
        lock_prompt(host, job);
    }
}

static KvsimVerdict admit(void *state, const KvsimJob *job, const KvsimOffer *offer)
{
    (void)offer;
    KvsimHost *host = state;
    return (KvsimVerdict){.action = KVSIM_START,
                          .total_blocks = blocks_holding(host, known_tokens(job))};
}

const KvsimPart allocation_at_arrival = {
    .name = "at-arrival",
    .summary = "lock a prompt's blocks while the request still queues",
    .decision = KVSIM_ALLOCATION,
    .job_bytes = sizeof(bool),
    .notify = notify,
    .allocation = &(const KvsimAllocation){.admit = admit},
};
