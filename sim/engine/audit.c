/* The invariants of a replica, checked by recounting. */
#include "sim/engine/fastpath/steady_decode.h"

typedef struct {
    int64_t private_blocks, pinned_blocks, reserved_blocks;
    int64_t waiting, waiting_blocks;
} Count;

static void count_blocks(Count *count, const Job *job)
{
    count->private_blocks += job->view.held_blocks - job->holding.blocks;
    count->pinned_blocks += job->holding.blocks;
    count->reserved_blocks += job->view.reserved_blocks;
}

static void count_waiting(const Replica *replica, Count *count, const Job *job)
{
    count_blocks(count, job);
    count->waiting++;
    count->waiting_blocks += blocks_for(replica, job_known_tokens(job));
}

static void count_heap(const Replica *replica, Count *count, const Heap *heap)
{
    for (size_t i = 0; i < heap->count; i++) {
        count_waiting(replica, count, OWNER_OF(heap->items[i].link, Job, heap));
    }
}

static bool count_running(Replica *replica, Count *count, KvsimError *error)
{
    for (Link *link = replica->running.first; link != NULL; link = link->next) {
        Job *job = OWNER_OF(link, Job, place);
        cruise_refresh(replica, job);
        count_blocks(count, job);
        if (job->view.held_blocks < blocks_for(replica, job->view.computed_tokens)) {
            return FAIL(error, "a running request has more tokens than its blocks hold");
        }
    }
    return (replica->running.count <= replica->engine->max_num_seqs &&
            replica->running.count == replica->walked.count + replica->cruise.jobs) ||
           FAIL(error, "the running requests are miscounted");
}

static bool audit_tiers(const Replica *replica, KvsimError *error)
{
    for (int32_t level = 0; level < replica->world->level_count; level++) {
        const Pool *pool = &replica->tiers[level]->policy.pool;
        int64_t pinned = 0;
        int64_t pins = 0;
        if (!pool_audit(pool, &pinned, &pins, error)) {
            return false;
        }
        if (pinned + pool->free_blocks > pool->total_blocks) {
            return FAIL(error, "a tier holds more than its capacity");
        }
    }
    return true;
}

bool replica_audit(Replica *replica, KvsimError *error)
{
    const Pool *pool = pool_of(replica);
    const Queue *queue = &replica->queue;
    Count count = {0};
    int64_t pinned = 0;
    int64_t pins = 0;
    if (!count_running(replica, &count, error) || !pool_audit(pool, &pinned, &pins, error)) {
        return false;
    }
    for (const Job *job = queue_after(queue, NULL); job != NULL; job = queue_after(queue, job)) {
        count_waiting(replica, &count, job);
    }
    count_heap(replica, &count, &queue->rest);
    count_heap(replica, &count, &replica->loading);
    for (size_t i = 0; i < queue->sides.count; i++) {
        count_heap(replica, &count, &OWNER_OF(queue->sides.items[i].link, SideQueue, link)->jobs);
    }
    if (count.waiting != replica->waiting || count.waiting_blocks != replica->waiting_blocks) {
        return FAIL(error, "the waiting requests are miscounted");
    }
    if (count.pinned_blocks != pins || count.reserved_blocks != replica->reserved_blocks ||
        pinned + count.private_blocks + count.reserved_blocks + pool->free_blocks !=
            pool->total_blocks) {
        return FAIL(error, "blocks in use, reserved, cached and empty do not add up to the pool");
    }
    return audit_tiers(replica, error);
}
