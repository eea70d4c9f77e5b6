/* The invariants of a replica, checked by recounting. */
#include "sim/engine/fastpath/steady_decode.h"

typedef struct {
    int64_t private_blocks, pinned_blocks, reserved_blocks;
    int64_t waiting, waiting_blocks;
    bool miscounted; /* some job's tables do not have the blocks that it holds */
} Recount;

static void count_blocks(const Replica *replica, Recount *count, const Job *job)
{
    const int64_t before = count->pinned_blocks + count->private_blocks;
    kv_count(&replica->kv, &job->table, &count->pinned_blocks, &count->private_blocks);
    count->miscounted |=
        count->pinned_blocks + count->private_blocks - before != job->view.held_blocks;
    count->reserved_blocks += job->view.reserved_blocks;
}

static void count_prefilled(const Replica *replica, Recount *count, const List *jobs)
{
    for (const Link *link = jobs->first; link != NULL; link = link->next) {
        count_blocks(replica, count, OWNER_OF(link, Job, place));
    }
}

static void count_waiting(const Replica *replica, Recount *count, const Job *job)
{
    count_blocks(replica, count, job);
    count->waiting++;
    count->waiting_blocks += blocks_for(replica, job_known_tokens(job));
}

static void count_heap(const Replica *replica, Recount *count, const Heap *heap)
{
    for (size_t i = 0; i < heap->count; i++) {
        count_waiting(replica, count, OWNER_OF(heap->items[i].link, Job, heap));
    }
}

static bool count_running(Replica *replica, Recount *count, KvsimError *error)
{
    for (Link *link = replica->running.first; link != NULL; link = link->next) {
        Job *job = OWNER_OF(link, Job, place);
        steady_refresh(replica, job);
        count_blocks(replica, count, job);
        if (kv_lacking_blocks(&replica->kv, &job->table, job->view.computed_tokens) > 0) {
            return FAIL(error, "a running request has more tokens than its blocks hold");
        }
    }
    return (replica->running.count <= replica->engine->max_num_seqs &&
            replica->running.count == replica->stepped.count + replica->steady.jobs) ||
           FAIL(error, "the running requests are miscounted");
}

static bool audit_tiers(const Replica *replica, KvsimError *error)
{
    for (int32_t level = 0; level < replica->group->level_count; level++) {
        const Pool *pool = &replica->tiers[level]->kv.pool;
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
    Recount count = {0};
    int64_t pinned = 0;
    int64_t pins = 0;
    if (!count_running(replica, &count, error) || !pool_audit(pool, &pinned, &pins, error)) {
        return false;
    }
    for (const Job *job = queue_after(queue, NULL); job != NULL; job = queue_after(queue, job)) {
        count_waiting(replica, &count, job);
    }
    count_prefilled(replica, &count, &replica->exported);
    count_prefilled(replica, &count, &replica->read);
    count_heap(replica, &count, &queue->rest);
    count_heap(replica, &count, &replica->loading);
    for (size_t i = 0; i < queue->sides.count; i++) {
        count_heap(replica, &count, &OWNER_OF(queue->sides.items[i].link, SideQueue, link)->jobs);
    }
    if (count.waiting != replica->waiting || count.waiting_blocks != replica->waiting_blocks) {
        return FAIL(error, "the waiting requests are miscounted");
    }
    if (count.miscounted || count.pinned_blocks != pins ||
        count.reserved_blocks != replica->kv.reserved_blocks ||
        pinned + count.private_blocks + count.reserved_blocks + pool->free_blocks !=
            pool->total_blocks) {
        return FAIL(error, "blocks in use, reserved, cached and empty do not add up to the pool");
    }
    return audit_tiers(replica, error);
}
