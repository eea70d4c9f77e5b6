#include "sim/engine/offload.h"

static int32_t level_count(const Replica *replica)
{
    return replica->group->level_count;
}

static bool caches_in_tiers(const Replica *replica)
{
    return level_count(replica) > 0 && replica->group->tiers_cache;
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

static void write_back_from_gpu(void *context, const Pool *pool, Path *path, int32_t end_block)
{
    Replica *replica = context;
    stall_until(replica, tier_write_back(replica->tiers[0], pool, path, end_block));
}

static void write_back_from_tier(void *lower, const Pool *pool, Path *path, int32_t end_block)
{
    tier_write_back(lower, pool, path, end_block);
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
        above = &tier->kv.pool;
    }
}

static int32_t blocks_to_write(const Replica *replica, const Tier *tier, const Job *job)
{
    switch (write_policy(tier)) {
    case KVSIM_WRITE_THROUGH:
        return job->table.published_blocks;
    case KVSIM_WRITE_SELECTIVE:
        return job->view.cached_tokens / replica->engine->block_size;
    default:
        return 0;
    }
}

void offload_write(Replica *replica, Job *job)
{
    if (!caches_in_tiers(replica) || job->table.published_blocks == 0) {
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
            tier_pin(tier, pinned, job->path, job->table.published_blocks, &job->view);
        }
        const int32_t end_block =
            MIN(blocks_to_write(replica, tier, job), job->table.published_blocks);
        tier_write(tier, pinned, job->path, end_block, !job->view.running, &job->view);
        const Pool *source = replica->kv.layout.caches ? pool_of(replica) : NULL;
        tier_write_sides(tier, source, job->path, MIN(end_block, pinned->blocks));
    }
}

void offload_release(Replica *replica, Job *job)
{
    offload_write(replica, job);
    if (job->offloaded == NULL) {
        return;
    }
    for (int32_t level = 0; level < level_count(replica); level++) {
        pool_release(&replica->tiers[level]->kv.pool, &job->offloaded->pinned[level], 0,
                     &job->view);
    }
    slab_give(&replica->world->offloaded, job->offloaded);
    job->offloaded = NULL;
}

/* ---- Waiting ---- */

int32_t offload_cached_blocks(Replica *replica, const Job *job, int32_t index, int32_t limit)
{
    for (int32_t level = 0; level < level_count(replica) && caches_in_tiers(replica); level++) {
        if (replica->tiers[level]->level->index == index) {
            return tier_cached_blocks(replica->tiers[level], job->path, limit);
        }
    }
    return 0;
}

void offload_note_arrival(Replica *replica, const Job *job)
{
    for (int32_t level = 0; level < level_count(replica) && caches_in_tiers(replica); level++) {
        policy_note_lookup(&replica->tiers[level]->policy, &job->view);
    }
}

void offload_want(Replica *replica, Job *job, int32_t blocks)
{
    if (!caches_in_tiers(replica) || job->offloaded != NULL || blocks <= 0) {
        return;
    }
    job->offloaded = slab_take(&replica->world->offloaded);
    *job->offloaded = (Offloaded){0};
    for (int32_t level = 0; level < level_count(replica); level++) {
        job->offloaded->wanted[level] =
            pool_want(&replica->tiers[level]->kv.pool, job->path, blocks, job->view.order);
    }
}

void offload_unwant(Replica *replica, Job *job)
{
    for (int32_t level = 0; level < level_count(replica); level++) {
        pool_unwant(&replica->tiers[level]->kv.pool, job->offloaded->wanted[level]);
    }
    slab_give(&replica->world->offloaded, job->offloaded);
    job->offloaded = NULL;
}

/* ---- Loading ---- */

static double recompute_ns(const Replica *replica, int32_t first_block, int32_t end_block)
{
    const int64_t block_size = replica->engine->block_size;
    return prefill_alone_ns(&replica->group->config, first_block * block_size,
                            end_block * block_size);
}

/* Of a window, only the blocks at the new end are read. */
static int64_t blocks_to_read(const Replica *replica, int32_t first_block, int32_t end_block)
{
    const KvLayout *layout = &replica->kv.layout;
    const int32_t end_tokens = end_block * layout->block_size;
    return kv_start_blocks(layout, first_block * layout->block_size, end_tokens, end_tokens,
                           false) -
           layout->fixed_blocks;
}

/* Each tier carries on from the levels above it, where that is quicker than computing. */
static Match read_from_tiers(Replica *replica, Job *job, Match found, int32_t limit)
{
    for (int32_t level = 0; level < level_count(replica) && found.blocks < limit; level++) {
        Tier *tier = replica->tiers[level];
        const int32_t end_block = tier_cached_blocks(tier, job->path, limit);
        if (end_block <= found.blocks) {
            continue;
        }
        const int64_t blocks = blocks_to_read(replica, found.blocks, end_block);
        const int64_t tokens = (int64_t)(end_block - found.blocks) * replica->engine->block_size;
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
static void take_loaded_blocks(Replica *replica, Job *job, KvHit hit, Match loaded)
{
    KvManager *kv = &replica->kv;
    const int32_t tokens = loaded.blocks * kv->layout.block_size;
    kv_attach(kv, &job->table, hit, tokens);
    kv_grow(kv, &job->table, tokens, (tokens - hit.tokens) / kv->layout.block_size);
    kv_publish(kv, &job->table, tokens, loaded.ready_ns);
}

static Match match_of(const Replica *replica, KvHit hit)
{
    return (Match){hit.tokens / replica->engine->block_size, hit.idle_blocks, hit.ready_ns};
}

/* The furthest block up to which the GPU has room for a load of at most `max_blocks`. */
static int32_t load_limit(const Replica *replica, const Job *job, KvHit hit, int64_t max_blocks)
{
    const KvLayout *layout = &replica->kv.layout;
    const int32_t first = hit.tokens / layout->block_size;
    const int64_t room =
        MIN(kv_available_blocks(&replica->kv, &job->table) - hit.idle_blocks, max_blocks);
    int32_t limit = max_hit_blocks(replica, job);
    if (!has_sides(replica)) {
        return (int32_t)MIN(limit, first + room);
    }
    const int64_t sides = kv_max_side_blocks_for(layout, limit * layout->block_size);
    const int64_t left = room - sides - layout->fixed_blocks;
    return left < 0 ? first : (int32_t)MIN(limit, layout->has_primary ? first + left : limit);
}

bool offload_start_load(Replica *replica, Job *job, KvHit hit)
{
    if (!caches_in_tiers(replica) || job->view.held_blocks > 0) {
        return false;
    }
    Match loaded = match_of(replica, hit);
    if (!job->loaded && job->view.swapped_tokens + job->brought_tokens == 0) {
        loaded = read_from_tiers(replica, job, loaded, load_limit(replica, job, hit, INT32_MAX));
    }
    if (loaded.ready_ns <= now_of(replica)) {
        return false;
    }
    holder_leave(replica, job);
    take_loaded_blocks(replica, job, hit, loaded);
    holder_enter(replica, job);
    job->held_tokens = loaded.blocks * replica->engine->block_size;
    report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_LOADING,
                                         .id = job->view.id,
                                         .tokens = job->held_tokens - hit.tokens});
    job_wait_aside(replica, job, loaded.ready_ns, false);
    return true;
}

static Match read_swapped(Replica *replica, const Job *job, Match found, int32_t limit)
{
    const int32_t end_block = MIN(limit, job->view.swapped_tokens / replica->engine->block_size);
    if (end_block > found.blocks) {
        const int64_t ready_ns =
            tier_read(replica->tiers[0], blocks_to_read(replica, found.blocks, end_block));
        found.ready_ns = MAX(found.ready_ns, ready_ns);
        found.blocks = end_block;
    }
    return found;
}

static void leave_loaded_blocks_idle(Replica *replica, Job *job, KvHit hit, Match loaded)
{
    if (!has_sides(replica)) {
        pool_visit(pool_of(replica), job->path, loaded.blocks, loaded.ready_ns, &job->view);
        return;
    }
    const int64_t reserved_blocks = job->view.reserved_blocks;
    take_loaded_blocks(replica, job, hit, loaded);
    kv_release(&replica->kv, &job->table, true);
    kv_reserve(&replica->kv, &job->table, reserved_blocks);
}

/* Prefetched blocks are left idle, so that they never cost a running job its memory. */
int64_t offload_prefetch(Replica *replica, Job *job, int64_t max_blocks)
{
    if (level_count(replica) == 0 || !replica->kv.layout.caches || job->view.held_blocks > 0 ||
        job->brought_tokens > 0 || max_blocks <= 0) {
        return 0;
    }
    const KvHit hit = kv_find(&replica->kv, job->path, max_hit_blocks(replica, job), 0);
    const Match found = match_of(replica, hit);
    const int64_t room = MAX(pool_of(replica)->free_blocks - hit.idle_blocks, 0);
    const int32_t limit = load_limit(replica, job, hit, MIN(room, max_blocks));
    const bool had_load = job->loaded;
    Match loaded = found;
    if (job->view.swapped_tokens == 0) {
        loaded = read_from_tiers(replica, job, found, limit);
    } else if (!has_sides(replica)) { /* a swap has a window's blocks at its own end only */
        loaded = read_swapped(replica, job, found, limit);
    }
    job->loaded = had_load;
    if (loaded.blocks > found.blocks) {
        replica->policy_moved_blocks = true;
        leave_loaded_blocks_idle(replica, job, hit, loaded);
    }
    return loaded.blocks - found.blocks;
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
        pool_return(&replica->tiers[0]->kv.pool, blocks_for(replica, job->view.swapped_tokens));
        job->view.swapped_tokens = 0;
    }
}
