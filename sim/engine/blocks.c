/* The GPU blocks of one job: reserved, hit, published and released. */
#include "sim/engine/scheduler.h"

void job_reserve(Replica *replica, Job *job, int64_t blocks)
{
    Pool *pool = pool_of(replica);
    const int64_t wanted = MAX(blocks, 0) - job->view.reserved_blocks;
    const int64_t change = MIN(wanted, pool->free_blocks);
    if (change > 0) {
        pool_take(pool, change);
    } else if (change < 0) {
        pool_return(pool, -change);
    }
    replica->policy_moved_blocks |= change != 0;
    job->view.reserved_blocks += change;
    replica->reserved_blocks += change;
}

/* Idle hit blocks come out of the free ones, so a reservation is given back to cover them. */
void job_pin_hit(Replica *replica, Job *job, Match hit)
{
    if (hit.blocks == 0) {
        return;
    }
    job_reserve(replica, job, job->view.reserved_blocks - hit.idle_blocks);
    pool_pin(pool_of(replica), &job->holding, job->path, hit.blocks, &job->view);
    job->view.held_blocks += hit.blocks;
}

/* A fast path: nobody else can hit the blocks of a job that shares none, so under LRU they need
 * enter the tree only if it stops before its end. */
void job_publish(Replica *replica, Job *job, int32_t tokens)
{
    const int32_t full_blocks = tokens / replica->engine->block_size;
    if (!replica->engine->enable_prefix_caching ||
        full_blocks <= job->holding.blocks + job->unstored_blocks) {
        return;
    }
    if (replica->stores_lazily && job->holding.blocks == 0 && path_shared_blocks(job->path) == 0) {
        pool_settle(pool_of(replica));
        job->unstored_blocks = full_blocks;
    } else {
        pool_store(pool_of(replica), &job->holding, job->path, full_blocks, 0, &job->view);
    }
}

void job_release_blocks(Replica *replica, Job *job)
{
    Pool *pool = pool_of(replica);
    const int32_t unstored = job->unstored_blocks;
    job_reserve(replica, job, 0);
    if (unstored > 0 && job->view.generated_tokens == job->output_tokens) {
        pool_release_unreachable(pool, unstored, job->view.held_blocks - unstored);
    } else if (job->view.held_blocks > 0) {
        if (unstored > 0) {
            pool_store(pool, &job->holding, job->path, unstored, 0, &job->view);
        }
        pool_release(pool, &job->holding, job->view.held_blocks - job->holding.blocks, &job->view);
    }
    job->unstored_blocks = 0;
    job->view.held_blocks = 0;
}

static bool holds_blocks(const Job *job)
{
    return job->view.held_blocks + job->view.reserved_blocks > 0;
}

void holder_leave(Replica *replica, Job *job)
{
    if (holds_blocks(job)) {
        list_remove(&replica->holders, &job->second);
    }
}

void holder_enter(Replica *replica, Job *job)
{
    if (holds_blocks(job)) {
        list_append(&replica->holders, &job->second);
    }
}
