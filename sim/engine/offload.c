#include "sim/engine/offload.h"

static int32_t level_count(const Replica *replica)
{
    return replica->world->level_count;
}

static KvsimWritePolicy write_policy(const Tier *tier)
{
    return tier->level->config->write_policy;
}

static void stall_until(Replica *replica, int64_t time_ns)
{
    replica->stall_until_ns = MAX(replica->stall_until_ns, time_ns);
}

/* ---- Writing ---- */

static void write_back_from_gpu(void *context, Path *path, int32_t end_block)
{
    Replica *replica = context;
    stall_until(replica, tier_write_back(replica->tiers[0], path, end_block));
}

static void write_back_from_tier(void *lower, Path *path, int32_t end_block)
{
    tier_write_back(lower, path, end_block);
}

void offload_init(Replica *replica, Tier *const *tiers)
{
    Pool *above = pool_of(replica);
    for (int32_t level = 0; level < level_count(replica); level++) {
        Tier *tier = replica->tiers[level] = tiers[level];
        if (write_policy(tier) == KVSIM_WRITE_BACK) {
            above->before_eviction = level == 0 ? write_back_from_gpu : write_back_from_tier;
            above->eviction_context = level == 0 ? (void *)replica : tier;
        }
        above = &tier->policy.pool;
    }
}

static int32_t blocks_to_write(const Replica *replica, const Tier *tier, const Job *job)
{
    switch (write_policy(tier)) {
    case KVSIM_WRITE_THROUGH:
        return job->holding.blocks;
    case KVSIM_WRITE_SELECTIVE:
        return job->view.cached_tokens / replica->engine->block_size;
    default:
        return 0;
    }
}

void offload_write(Replica *replica, Job *job)
{
    if (level_count(replica) == 0 || job->holding.blocks == 0) {
        return;
    }
    if (job->offloaded == NULL) {
        job->offloaded = slab_take(&replica->world->offloaded);
        *job->offloaded = (Offloaded){0};
    }
    for (int32_t level = 0; level < level_count(replica); level++) {
        Tier *tier = replica->tiers[level];
        Holding *pinned = &job->offloaded->pinned[level];
        /* Others may have written more of a shared prefix since the job last looked. */
        if (pinned->blocks == 0 || pinned->blocks < path_shared_blocks(job->path)) {
            tier_pin(tier, pinned, job->path, job->holding.blocks, &job->view);
        }
        const int32_t end_block = MIN(blocks_to_write(replica, tier, job), job->holding.blocks);
        tier_write(tier, pinned, job->path, end_block, !job->view.running, &job->view);
    }
}

void offload_release(Replica *replica, Job *job)
{
    offload_write(replica, job);
    if (job->offloaded == NULL) {
        return;
    }
    for (int32_t level = 0; level < level_count(replica); level++) {
        pool_release(&replica->tiers[level]->policy.pool, &job->offloaded->pinned[level], 0,
                     &job->view);
    }
    slab_give(&replica->world->offloaded, job->offloaded);
    job->offloaded = NULL;
}

/* ---- Loading ---- */

static double recompute_ns(const Replica *replica, int32_t first_block, int32_t end_block)
{
    const int64_t block_size = replica->engine->block_size;
    return prefill_alone_ns(&replica->world->config, first_block * block_size,
                            end_block * block_size);
}

/* Each tier carries on from the levels above it, where that is quicker than computing. */
static Match read_from_tiers(Replica *replica, Job *job, Match found, int32_t limit)
{
    for (int32_t level = 0; level < level_count(replica) && found.blocks < limit; level++) {
        Tier *tier = replica->tiers[level];
        const int32_t end_block = tier_cached_blocks(tier, job->path, limit);
        const int32_t blocks = end_block - found.blocks;
        if (blocks <= 0) {
            continue;
        }
        const int64_t tokens = (int64_t)blocks * replica->engine->block_size;
        job->loaded = true;
        if (tier_read_estimate_ns(tier, blocks) > recompute_ns(replica, found.blocks, end_block)) {
            tier->tally.declined_tokens += tokens;
            continue;
        }
        job->loaded_tokens[level] = (int32_t)MIN(job->loaded_tokens[level] + tokens, INT32_MAX);
        const int64_t ready_ns = tier_read(tier, blocks);
        found.ready_ns = MAX(found.ready_ns, ready_ns);
        found.blocks = end_block;
    }
    return found;
}

/* Loaded blocks can be lost again before the job starts, so its hit is the most that counts. */
void offload_count_hit(Replica *replica, const Job *job)
{
    int32_t left_tokens = job->warmup ? 0 : job->first_hit.tokens;
    for (int32_t level = 0; level < level_count(replica); level++) {
        const int32_t tokens = MIN(job->loaded_tokens[level], left_tokens);
        replica->tiers[level]->tally.hit_tokens += tokens;
        left_tokens -= tokens;
    }
}

/* The blocks enter the cache at once, marked with when they will be filled. */
static void hold_loaded_blocks(Replica *replica, Job *job, Match hit, Match loaded)
{
    holder_leave(replica, job);
    job_pin_hit(replica, job, hit);
    job_take_blocks(replica, job, loaded.blocks - hit.blocks);
    pool_store(pool_of(replica), &job->holding, job->path, loaded.blocks, loaded.ready_ns,
               &job->view);
    holder_enter(replica, job);
    report_moment(replica, (KvsimMoment){
                               .kind = KVSIM_MOMENT_LOADING,
                               .id = job->view.id,
                               .tokens = (loaded.blocks - hit.blocks) * replica->engine->block_size,
                           });
}

static int32_t load_limit(const Replica *replica, const Job *job, Match hit, int64_t most_blocks)
{
    const int64_t room = job_available_blocks(replica, job) - hit.idle_blocks;
    return (int32_t)MIN(most_hit_blocks(replica, job), hit.blocks + MIN(room, most_blocks));
}

bool offload_start_load(Replica *replica, Job *job, Match hit)
{
    if (level_count(replica) == 0 || job->view.held_blocks > 0) {
        return false;
    }
    const bool may_load = !job->loaded && job->view.swapped_tokens == 0;
    const Match loaded =
        may_load ? read_from_tiers(replica, job, hit, load_limit(replica, job, hit, INT32_MAX))
                 : hit;
    if (loaded.ready_ns <= now_of(replica)) {
        return false;
    }
    hold_loaded_blocks(replica, job, hit, loaded);
    queue_remove(&replica->queue, job);
    job->state = JOB_LOADING;
    heap_set(replica->arena, &replica->loading, &job->heap,
             (HeapKey){loaded.ready_ns, job->view.order});
    return true;
}

void offload_finish_loads(Replica *replica)
{
    while (replica->loading.count > 0 && replica->loading.items[0].key.major <= now_of(replica)) {
        Job *job = OWNER_OF(replica->loading.items[0].link, Job, heap);
        heap_remove(&replica->loading, &job->heap);
        job_skip(replica, job);
    }
}

static Match read_swapped(Replica *replica, const Job *job, Match found, int32_t limit)
{
    const int32_t end_block = MIN(limit, job->view.swapped_tokens / replica->engine->block_size);
    if (end_block > found.blocks) {
        const int64_t ready_ns = tier_read(replica->tiers[0], end_block - found.blocks);
        found.ready_ns = MAX(found.ready_ns, ready_ns);
        found.blocks = end_block;
    }
    return found;
}

/* Prefetched blocks are left idle, so that they never cost a running job its memory. */
int64_t offload_prefetch(Replica *replica, Job *job, int64_t most_blocks)
{
    if (level_count(replica) == 0 || job->view.held_blocks > 0 || most_blocks <= 0) {
        return 0;
    }
    Pool *pool = pool_of(replica);
    const Match hit = pool_match(pool, job->path, most_hit_blocks(replica, job), KVSIM_NEVER);
    const int64_t room = MAX(pool->free_blocks - hit.idle_blocks, 0);
    const int32_t limit = load_limit(replica, job, hit, MIN(room, most_blocks));
    const bool had_load = job->loaded;
    const Match loaded = job->view.swapped_tokens > 0 ? read_swapped(replica, job, hit, limit)
                                                      : read_from_tiers(replica, job, hit, limit);
    job->loaded = had_load;
    if (loaded.blocks > hit.blocks) {
        replica->policy_moved_blocks = true;
        pool_visit(pool, job->path, loaded.blocks, loaded.ready_ns, &job->view);
    }
    return loaded.blocks - hit.blocks;
}

/* ---- Swapping ---- */

void offload_swap_out(Replica *replica, Job *job)
{
    const int32_t tokens = job->view.computed_tokens;
    if (level_count(replica) == 0 || tokens == 0) {
        return;
    }
    const int64_t done_ns = tier_swap_out(replica->tiers[0], blocks_for(replica, tokens));
    if (done_ns > 0) {
        stall_until(replica, done_ns);
        job->view.swapped_tokens = tokens;
        replica->tally.swaps++;
        report_moment(
            replica,
            (KvsimMoment){.kind = KVSIM_MOMENT_SWAPPED_OUT, .id = job->view.id, .tokens = tokens});
    }
}

void offload_swap_in(Replica *replica, Job *job, int32_t hit_tokens)
{
    if (job->view.swapped_tokens > hit_tokens) {
        const int64_t blocks = blocks_for(replica, job->view.swapped_tokens - hit_tokens);
        stall_until(replica, tier_read(replica->tiers[0], blocks));
    }
    offload_drop_swap(replica, job);
}

void offload_drop_swap(Replica *replica, Job *job)
{
    if (job->view.swapped_tokens > 0) {
        pool_return(&replica->tiers[0]->policy.pool, blocks_for(replica, job->view.swapped_tokens));
        job->view.swapped_tokens = 0;
    }
}
