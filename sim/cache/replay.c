#include "sim/cache/replay.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/kv/future.h"
#include "sim/policies/instance.h"

typedef struct {
    Pool pool;
    Policy policy;
    PathMaker paths;
    KvsimJob *job; /* followed by the parts' notes */
    size_t job_bytes;
    int64_t now_ns;
} Cache;

/* Returns the tokens that it found. */
static int32_t serve(Cache *cache, const KvsimRequest *request, int64_t order)
{
    Policy *policy = &cache->policy;
    const int32_t block_size = policy->setup.block_size;
    Path *path = path_create(&cache->paths, request, order);
    KvsimJob *job = memset(cache->job, 0, cache->job_bytes);
    *job = (KvsimJob){
        .id = request->id,
        .arrival_ns = cache->now_ns,
        .order = order,
        .session = request->session,
        .adapter = request->adapter,
        .priority = request->priority,
        .prompt_tokens = request->prompt_tokens,
        .max_tokens = request->max_tokens,
        .prompt = {path, request->prompt_tokens / block_size},
    };
    policy_notify(policy, KVSIM_EVENT_ARRIVED, job);

    Pool *pool = &cache->pool;
    const int32_t found = pool_match(pool, path, job->prompt.blocks, KVSIM_NEVER).blocks;
    Holding holding = {0};
    job->cached_tokens = found * block_size;
    pool_pin(pool, &holding, path, found, job);
    policy_notify(policy, KVSIM_EVENT_ADMITTED, job);
    const int32_t added = job->prompt.blocks - found;
    pool_store(pool, &holding, path, found + added, cache->now_ns, job);

    job->computed_tokens = request->prompt_tokens;
    job->generated_tokens = request->output_tokens;
    pool_release(pool, &holding, 0, job);
    policy_notify(policy, KVSIM_EVENT_FINISHED, job);
    /* Nothing takes time, so room is found last, and the new blocks may be the ones to go. */
    pool_take(pool, added);
    pool_settle(pool);
    path_drop(path);
    return job->cached_tokens;
}

static bool serve_all(Cache *cache, Future *future, const KvsimSource *source, CacheCounts *counts,
                      KvsimError *error)
{
    for (int64_t order = 0;; order++) {
        KvsimRequest request = {0};
        const KvsimNext next = source->next(source->context, &request, error);
        if (next != KVSIM_NEXT_REQUEST) {
            return next == KVSIM_NEXT_END;
        }
        cache->now_ns = MAX(cache->now_ns, request.arrival_ns);
        policy_fire_timers(&cache->policy);
        future_arrive(future, order);
        const int64_t evictions = cache->pool.evictions;
        const int32_t cached_tokens = serve(cache, &request, order);
        if (!request.warmup) {
            counts->requests++;
            counts->prompt_tokens += request.prompt_tokens;
            counts->cached_tokens += cached_tokens;
            counts->evictions += cache->pool.evictions - evictions;
        }
    }
}

bool cache_replay(Arena *arena, const CacheSetup *setup, const KvsimSource *source,
                  CacheCounts *counts, KvsimError *error)
{
    *counts = (CacheCounts){0};
    Arena *scratch = arena_child(arena);
    const PolicySpec spec = policy_spec_eviction_only(setup->policy);
    Future *future = spec.sees_future ? future_create(scratch, setup->block_size) : NULL;
    bool ok = future_read(future, source, error);
    if (ok) {
        Cache *cache = ARENA_NEW(scratch, Cache);
        cache->job_bytes = sizeof(KvsimJob) + policy_spec_job_bytes(&spec);
        cache->job = arena_alloc(scratch, 1, cache->job_bytes);
        path_maker_init(&cache->paths, scratch, setup->block_size);
        pool_init(&cache->pool, scratch, setup->blocks, policy_eviction(&spec), &cache->now_ns);
        policy_init(&cache->policy, scratch,
                    &(PolicySetup){.spec = &spec,
                                   .pool = &cache->pool,
                                   .block_size = setup->block_size,
                                   .now_ns = &cache->now_ns,
                                   .seed = setup->seed,
                                   .notes_offset = sizeof(KvsimJob),
                                   .future = future});
        ok = serve_all(cache, future, source, counts, error);
    }
    arena_destroy(scratch);
    return ok;
}
