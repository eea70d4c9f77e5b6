#include "sim/cache/replay.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/kv/future.h"
#include "sim/kv/manager.h"
#include "sim/policies/instance.h"

typedef struct {
    const CacheSetup *setup;
    KvManager kv;
    Policy policy;
    PathMaker paths;
    KvsimJob *job; /* followed by the parts' notes */
    size_t job_bytes;
    int64_t now_ns;
} Cache;

static void store_dense(Cache *cache, Path *path, int32_t output_tokens)
{
    KvsimJob *job = cache->job;
    Pool *pool = &cache->kv.pool;
    const int32_t found = pool_match(pool, path, job->prompt.blocks, KVSIM_NEVER).blocks;
    Holding holding = {0};
    job->cached_tokens = found * cache->setup->block_size;
    pool_pin(pool, &holding, path, found, job);
    policy_notify(&cache->policy, KVSIM_EVENT_ADMITTED, job);
    pool_store(pool, &holding, path, job->prompt.blocks, cache->now_ns, job);

    job->computed_tokens = job->prompt_tokens;
    job->generated_tokens = output_tokens;
    pool_release(pool, &holding, 0, job);
    policy_notify(&cache->policy, KVSIM_EVENT_FINISHED, job);
    pool_take(pool, job->prompt.blocks - found);
}

/* As vLLM cuts a prompt that has the step to itself. Where states are saved only at the ends of
 * steps, it stops at the last whole block and, since 0.20, where it leaves a shared prefix. */
static int32_t chunk_end(const Cache *cache, int32_t start, int32_t fork_tokens)
{
    const KvLayout *layout = &cache->kv.layout;
    const int32_t prompt = cache->job->prompt_tokens;
    const int32_t block = layout->block_size;
    const int32_t budget = cache->setup->chunk_tokens;
    if (!layout->aligns_chunks) {
        return start + MIN(prompt - start, budget);
    }
    const int32_t stops[] = {prompt - prompt % block, layout->vllm_0_19 ? 0 : fork_tokens};
    int32_t end = start + MIN(prompt - start, MAX(block, budget - budget % block));
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        end = stops[i] > start ? MIN(end, stops[i]) : end;
    }
    return end;
}

/* Its new blocks are lent to the pool until it has been stored, so that room is found last. Returns
 * the tokens that were present and could not be used. */
static int32_t store_hybrid(Cache *cache, Path *path, int32_t output_tokens)
{
    KvManager *kv = &cache->kv;
    KvsimJob *job = cache->job;
    BlockTable table = {.path = path, .job = job};
    int64_t lent_blocks = kv->layout.fixed_blocks;
    pool_return(&kv->pool, lent_blocks);
    const KvHit hit = kv_find(kv, path, job->prompt.blocks, 0);
    job->cached_tokens = job->computed_tokens = hit.tokens;
    kv_attach(kv, &table, hit, hit.tokens);
    policy_notify(&cache->policy, KVSIM_EVENT_ADMITTED, job);
    while (job->computed_tokens < job->prompt_tokens) {
        const int32_t end =
            chunk_end(cache, job->computed_tokens, hit.tokens + hit.unusable_tokens);
        const int64_t blocks = kv_lacking_blocks(kv, &table, end);
        lent_blocks += blocks;
        pool_return(&kv->pool, blocks);
        kv_grow(kv, &table, end, blocks);
        kv_publish(kv, &table, end, 0);
        job->computed_tokens = end;
        if (table.sides != NULL) {
            kv_free_passed(kv, &table, end, end);
        }
    }
    job->generated_tokens = output_tokens;
    kv_release(kv, &table, true);
    policy_notify(&cache->policy, KVSIM_EVENT_FINISHED, job);
    pool_take(&kv->pool, lent_blocks);
    return hit.unusable_tokens;
}

static CacheCounts serve(Cache *cache, const KvsimRequest *request, int64_t order)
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
        .retention = 1,
        .prompt = {path, request->prompt_tokens / block_size},
    };
    policy_notify(policy, KVSIM_EVENT_ARRIVED, job);

    CacheCounts counts = {.evictions = -cache->kv.pool.evictions};
    if (cache->setup->layout != NULL) {
        counts.unusable_tokens = store_hybrid(cache, path, request->output_tokens);
    } else {
        store_dense(cache, path, request->output_tokens);
    }
    /* Nothing takes time, so room is found last, and the new blocks may be the ones to go. */
    pool_settle(&cache->kv.pool);
    path_drop(path);
    counts.cached_tokens = job->cached_tokens;
    counts.evictions += cache->kv.pool.evictions;
    return counts;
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
        const CacheCounts own = serve(cache, &request, order);
        counts->final_blocks = cache->kv.pool.idle_blocks;
        if (!request.warmup) {
            counts->requests++;
            counts->prompt_tokens += request.prompt_tokens;
            counts->cached_tokens += own.cached_tokens;
            counts->unusable_tokens += own.unusable_tokens;
            counts->evictions += own.evictions;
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
        cache->setup = setup;
        const KvLayout dense = {.block_size = setup->block_size};
        kv_init(&cache->kv, scratch, setup->layout != NULL ? setup->layout : &dense, setup->blocks,
                policy_eviction(&spec), &cache->now_ns);
        policy_init(&cache->policy, scratch,
                    &(PolicySetup){.spec = &spec,
                                   .pool = &cache->kv.pool,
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
