/* What a policy may ask of its replica. */
#include <math.h>

#include "sim/engine/fastpath/steady_decode.h"
#include "sim/engine/offload.h"

static Replica *replica_of(KvsimHost *host)
{
    return policy_of(host)->setup.owner;
}

/* The job, if it is waiting on this replica. */
static Job *waiting_job(const KvsimJob *view)
{
    Job *job = view != NULL ? job_of(view) : NULL;
    return job != NULL && job_is_waiting(job) ? job : NULL;
}

static KvsimState state(KvsimHost *host)
{
    const Replica *replica = replica_of(host);
    const Pool *pool = &replica->kv.pool;
    return (KvsimState){
        .now_ns = now_of(replica),
        .block_size = replica->engine->block_size,
        .total_blocks = pool->total_blocks,
        .free_blocks = pool->free_blocks,
        .reserved_blocks = replica->kv.reserved_blocks,
        .waiting_blocks = replica->waiting_blocks,
        .running = replica->running.count,
        .waiting = replica->waiting,
        .config = &replica->group->config,
        .steps = replica->steady.emitted,
    };
}

static const KvsimJob *running_before(KvsimHost *host, const KvsimJob *view)
{
    Replica *replica = replica_of(host);
    if (view != NULL && !view->running) {
        return NULL;
    }
    const Link *link = view != NULL ? job_of(view)->place.previous : replica->running.last;
    if (link == NULL) {
        return NULL;
    }
    Job *job = OWNER_OF(link, Job, place);
    steady_refresh(replica, job);
    return &job->view;
}

static const KvsimJob *waiting_after(KvsimHost *host, const KvsimJob *view)
{
    const Job *job = view != NULL ? job_of(view) : NULL;
    if (job != NULL && (job->state != JOB_QUEUED || heap_holds(&job->heap))) {
        return NULL;
    }
    const Job *next = queue_after(&replica_of(host)->queue, job);
    return next != NULL ? &next->view : NULL;
}

static void reorder(KvsimHost *host)
{
    replica_of(host)->reorder_due = true;
}

/* Past this, none of the job's blocks can be in any cache. */
static int32_t findable_in_tiers(const Replica *replica, const Job *job)
{
    const int32_t limit = max_hit_blocks(replica, job);
    return job->view.preemptions > 0 ? limit : MIN(limit, path_shared_blocks(job->path));
}

static int32_t findable_blocks(const Replica *replica, const Job *job)
{
    return replica->kv.layout.caches ? findable_in_tiers(replica, job) : 0;
}

static int32_t hit_tokens(KvsimHost *host, const KvsimJob *view)
{
    Replica *replica = replica_of(host);
    const Job *job = job_of(view);
    const int32_t limit = findable_blocks(replica, job);
    return pool_usable_blocks(pool_of(replica), job->path, limit, KVSIM_NEVER) *
           replica->engine->block_size;
}

static void want(KvsimHost *host, const KvsimJob *view)
{
    Replica *replica = replica_of(host);
    Job *job = waiting_job(view);
    if (job != NULL && job->wanted == NULL && findable_blocks(replica, job) > 0) {
        job->wanted =
            pool_want(pool_of(replica), job->path, findable_blocks(replica, job), view->order);
    }
}

static int32_t tier_hit_tokens(KvsimHost *host, const KvsimJob *view, int32_t tier)
{
    Replica *replica = replica_of(host);
    const Job *job = job_of(view);
    return offload_cached_blocks(replica, job, tier, findable_in_tiers(replica, job)) *
           replica->engine->block_size;
}

static void want_in_tiers(KvsimHost *host, const KvsimJob *view)
{
    Job *job = waiting_job(view);
    if (job != NULL) {
        offload_want(replica_of(host), job, findable_in_tiers(replica_of(host), job));
    }
}

static int64_t blocks_for_tokens(KvsimHost *host, int64_t tokens)
{
    return blocks_for(replica_of(host), (int32_t)MIN(MAX(tokens, 0), INT32_MAX / 2));
}

static int64_t reserve(KvsimHost *host, const KvsimJob *view, int64_t blocks)
{
    Replica *replica = replica_of(host);
    Job *job = waiting_job(view);
    if (job == NULL) {
        return 0;
    }
    replica->queue_changed |= blocks < view->reserved_blocks;
    holder_leave(replica, job);
    job_reserve(replica, job, blocks);
    holder_enter(replica, job);
    return view->reserved_blocks;
}

static int64_t prefetch(KvsimHost *host, const KvsimJob *view, int64_t max_blocks)
{
    Job *job = waiting_job(view);
    return job != NULL ? offload_prefetch(replica_of(host), job, max_blocks) : 0;
}

static double demand_blocks(const Replica *replica)
{
    return (double)(replica_active_blocks(replica) + replica->waiting_blocks);
}

/* One forecast at a time is scored. */
static void forecast(KvsimHost *host, int64_t horizon_ns, double blocks)
{
    Replica *replica = replica_of(host);
    Forecast *forecast = &replica->forecast;
    forecast->latest_blocks = blocks >= 0 ? MIN(blocks, 1e18) : 0;
    if (forecast->due_ns == KVSIM_NEVER && horizon_ns > 0 && horizon_ns < KVSIM_MAX_TIME_NS) {
        forecast->due_ns = now_of(replica) + horizon_ns;
        forecast->blocks = forecast->latest_blocks;
        forecast->naive_blocks = demand_blocks(replica);
    }
}

void score_due_forecast(Replica *replica)
{
    Forecast *forecast = &replica->forecast;
    if (forecast->due_ns <= now_of(replica)) {
        forecast->due_ns = KVSIM_NEVER;
        replica->tally.forecasts++;
        replica->tally.forecast_error_blocks += fabs(forecast->blocks - demand_blocks(replica));
        replica->tally.naive_error_blocks += fabs(forecast->naive_blocks - demand_blocks(replica));
    }
}

static int32_t true_output_tokens(KvsimHost *host, const KvsimJob *view)
{
    return ((ActiveComponent *)host)->chosen->component->sees_future ? job_of(view)->output_tokens
                                                                     : -1;
}

void replica_extend_host(KvsimHost *host)
{
    host->state = state;
    host->running_before = running_before;
    host->waiting_after = waiting_after;
    host->reorder = reorder;
    host->hit_tokens = hit_tokens;
    host->want = want;
    host->reserve = reserve;
    host->prefetch = prefetch;
    host->forecast = forecast;
    host->true_output_tokens = true_output_tokens;
    host->tier_hit_tokens = tier_hit_tokens;
    host->want_in_tiers = want_in_tiers;
    host->blocks_for = blocks_for_tokens;
}
