/* A replica as the fleet sees it. */
#include "sim/base/random.h"
#include "sim/engine/adapters.h"
#include "sim/engine/fastpath/steady_decode.h"
#include "sim/engine/offload.h"

static int64_t step_so_far_ps(const Replica *replica)
{
    return batch_exists(replica->current)
               ? ps_between(replica->clock, (Instant){now_of(replica), 0})
               : 0;
}

typedef struct {
    int64_t active_blocks, reserved_blocks;
} Usage;

/* Brackets a change from outside, which may come in the middle of a step. */
static Usage begin_change(Replica *replica)
{
    replica_catch_up(replica);
    return (Usage){replica_active_blocks(replica), replica->reserved_blocks};
}

/* A step is tallied with the blocks that it ends with, so the part before now is corrected. */
static void end_change(Replica *replica, Usage before)
{
    const int64_t active = before.active_blocks - replica_active_blocks(replica);
    const int64_t reserved = before.reserved_blocks - replica->reserved_blocks;
    if (active != 0 || reserved != 0) {
        replica->tally.active_block_ps += (Wide)step_so_far_ps(replica) * active;
        replica->tally.reserved_block_ps += (Wide)step_so_far_ps(replica) * reserved;
    }
    replica_reschedule(replica);
}

static void fire_timers(Replica *replica)
{
    score_due_forecast(replica);
    offload_finish_loads(replica);
    policy_fire_timers(&replica->policy);
    replica->queue_changed |= replica->waiting > 0;
}

static void timer_fires(Event *event)
{
    Replica *replica = OWNER_OF(event, Replica, timer);
    const Usage before = begin_change(replica);
    fire_timers(replica);
    end_change(replica, before);
}

static Replica *create_above(World *world, int32_t index, Tier *const *tiers)
{
    Arena *arena = arena_child(world->arena);
    Replica *replica = ARENA_NEW(arena, Replica);
    const KvsimEngine *engine = &world->config.engine;
    *replica = (Replica){
        .world = world,
        .arena = arena,
        .engine = engine,
        .index = index,
        .queue = {.arena = arena},
        .current = &replica->batches[0],
        .next = &replica->batches[1],
        .step_end = {.fire = step_end_fires},
        .form = {.fire = form_fires},
        .timer = {.fire = timer_fires},
        .forecast = {.latest_blocks = -1, .due_ns = KVSIM_NEVER},
        .tally = {.lowest_free_blocks = engine->kv_blocks},
    };
    cruise_init(replica);
    if (engine->num_speculative_tokens > 0) {
        replica->drafts = random_stream(arena, world->config.seed, "drafts", index);
    }
    const PolicySetup setup = {
        .spec = &world->policy,
        .blocks = engine->kv_blocks,
        .block_size = engine->block_size,
        .now_ns = &world->events.now_ns,
        .seed = world->config.seed,
        .index = index,
        .notes_offset = sizeof(KvsimJob),
        .extend_host = replica_extend_host,
        .owner = replica,
        .future = world->future,
    };
    policy_init(&replica->policy, arena, &setup);
    Pool *pool = pool_of(replica);
    pool->queues_empty_blocks = pool->copies.eviction->queues_empty_blocks &&
                                engine->enable_prefix_caching && !engine->reuse_empty_blocks_first;
    pool->keeps_runs_apart = world->router_lags;
    replica->stores_lazily = pool->copies.eviction->queues_empty_blocks &&
                             world->level_count == 0 && !world->config.plain_walk;
    offload_init(replica, tiers);
    return replica;
}

Replica *replica_create(World *world, int32_t index)
{
    Tier *tiers[KVSIM_MAX_TIERS] = {0};
    for (int32_t level = 0; level < world->level_count; level++) {
        tiers[level] = world_tier(world, level);
    }
    return create_above(world, index, tiers);
}

static void lose_cache(Pool *pool)
{
    pool->before_eviction = NULL; /* nothing is written back */
    pool_clear(pool);
}

Replica *replica_renew(Replica *old, const Tally *closed)
{
    World *world = old->world;
    events_cancel(&world->events, &old->step_end);
    events_cancel(&world->events, &old->form);
    events_cancel(&world->events, &old->timer);
    lose_cache(pool_of(old));
    for (int32_t level = 0; level < world->level_count; level++) {
        if (!world->levels[level].config->fleet_wide) {
            lose_cache(&old->tiers[level]->policy.pool);
        }
    }
    Replica *fresh = create_above(world, old->index, old->tiers);
    fresh->tally = *closed;
    pool_of(fresh)->evictions = pool_of(old)->evictions; /* samples count from the start */
    fresh->tally.evictions -= pool_of(old)->evictions;
    arena_destroy(old->arena);
    return fresh;
}

/* The output stops at the client's cap and at the model's length. With no cap, the true length
 * stands in for one, as it does when a benchmark replays a trace. */
static void set_limits(const KvsimEngine *engine, Job *job)
{
    int32_t limit = job->view.max_tokens > 0 ? job->view.max_tokens : job->output_tokens;
    if (engine->max_model_len > job->view.prompt_tokens) {
        limit = MIN(limit, engine->max_model_len - job->view.prompt_tokens);
    }
    job->token_limit = limit;
    job->output_tokens = MIN(job->output_tokens, limit);
}

/* KVSIM_COMPLETED if nothing stands in its way. */
static KvsimEnd check_arrival(Replica *replica, Job *job, int64_t *back_off_ns)
{
    const KvsimEngine *engine = replica->engine;
    const int32_t prompt = job->view.prompt_tokens;
    if ((engine->max_model_len > 0 && prompt >= engine->max_model_len) ||
        (!engine->enable_chunked_prefill &&
         cap_chunk(replica, prompt) > engine->max_num_batched_tokens)) {
        return KVSIM_EXCEEDS_MODEL_LEN;
    }
    if (blocks_for(replica, prompt) > engine->kv_blocks) {
        return KVSIM_EXCEEDS_POOL;
    }
    const ActivePart *part = policy_decider(&replica->policy, KVSIM_ALLOCATION);
    if (part->chosen->part->allocation->arrive == NULL) {
        return KVSIM_COMPLETED;
    }
    const KvsimVerdict verdict = part->chosen->part->allocation->arrive(part->state, &job->view);
    *back_off_ns = verdict.back_off_ns;
    return verdict.action == KVSIM_REFUSE ? KVSIM_REFUSED : KVSIM_COMPLETED;
}

void replica_submit(Replica *replica, Job *job)
{
    const Usage before = begin_change(replica);
    fire_timers(replica);
    job->view.order = ++replica->serial;
    job->view.prompt =
        (KvsimPrefix){job->path, job->view.prompt_tokens / replica->engine->block_size};
    set_limits(replica->engine, job);
    int64_t back_off_ns = 0;
    const KvsimEnd end = check_arrival(replica, job, &back_off_ns);
    if (end == KVSIM_COMPLETED) {
        job_enqueue(replica, job);
        report_moment(replica, (KvsimMoment){.kind = KVSIM_MOMENT_QUEUED,
                                             .id = job->view.id,
                                             .blocks = pool_of(replica)->free_blocks,
                                             .wait = replica->wait});
        policy_notify(&replica->policy, KVSIM_EVENT_ARRIVED, &job->view);
    } else {
        replica->world->job_ended(replica->world, job, end, back_off_ns);
    }
    end_change(replica, before);
}

void replica_cancel(Replica *replica, Job *job)
{
    const Usage before = begin_change(replica);
    job_remove(replica, job, KVSIM_EVENT_LEFT);
    end_change(replica, before);
}

Job *replica_any_job(const Replica *replica)
{
    if (replica->running.first != NULL) {
        return OWNER_OF(replica->running.first, Job, place);
    }
    if (replica->loading.count > 0) {
        return OWNER_OF(replica->loading.items[0].link, Job, heap);
    }
    if (replica->queue.sides.count > 0) {
        return queue_first_skipped(&replica->queue);
    }
    return queue_after(&replica->queue, NULL);
}

/* Settling can start a write-back, which ends a quiet stretch. */
static void settle(Replica *replica)
{
    replica_catch_up(replica);
    const int64_t stall_until_ns = replica->stall_until_ns;
    pool_settle(pool_of(replica));
    if (replica->stall_until_ns != stall_until_ns) {
        replica_reschedule(replica);
    }
}

int32_t replica_cached_blocks(Replica *replica, Path *path, int32_t limit)
{
    settle(replica);
    return pool_match(pool_of(replica), path, limit, KVSIM_NEVER).blocks;
}

/* It does not settle the pool, since watching must change nothing. */
KvsimGauges replica_sample(Replica *replica)
{
    replica_catch_up(replica);
    const Pool *pool = pool_of(replica);
    Tally *tally = &replica->tally;
    const int64_t active = replica_active_blocks(replica);
    const int64_t cached = MIN(pool->idle_blocks, pool->free_blocks);
    const KvsimGauges gauges = {
        .active_blocks = active,
        .reserved_blocks = replica->reserved_blocks,
        .cached_blocks = cached,
        .empty_blocks = pool->free_blocks - cached,
        .running = replica->running.count,
        .waiting = replica->waiting,
        .peak_active_blocks = MAX(tally->sample_peak_active_blocks, active),
        .peak_waiting = MAX(tally->sample_peak_waiting, replica->waiting),
        .forecast_blocks = (int64_t)replica->forecast.latest_blocks,
        .demand_blocks = active + replica->waiting_blocks,
        .preemptions = tally->warmup_preemptions + tally->preemptions,
        .evictions = pool->evictions + pool->idle_blocks - cached,
        .output_tokens = tally->output_tokens,
    };
    tally->sample_peak_active_blocks = tally->sample_peak_waiting = 0;
    return gauges;
}

/* Counts the part of the current step that lies before now, or takes it out in advance. */
static void tally_step_so_far(Replica *replica, int64_t sign)
{
    tally_steps(&replica->tally, 0, sign * step_so_far_ps(replica), replica_active_blocks(replica),
                replica->reserved_blocks, replica->wait);
}

void replica_close_tally(Replica *replica)
{
    settle(replica);
    tally_step_so_far(replica, 1);
    replica->tally.evictions += pool_of(replica)->evictions;
    replica->tally.idle_block_ns += pool_of(replica)->idle_block_ns;
}

void replica_restart_tally(Replica *replica)
{
    settle(replica);
    const Pool *pool = pool_of(replica);
    const Tally old = replica->tally;
    replica->tally = (Tally){
        .evictions = -pool->evictions,
        .idle_block_ns = -pool->idle_block_ns,
        .lowest_free_blocks = pool->free_blocks,
        .peak_active_blocks = replica_active_blocks(replica),
        .peak_waiting = replica->waiting,
        .peak_running = replica->running.count,
        .output_tokens = old.output_tokens,
        .warmup_preemptions = old.warmup_preemptions + old.preemptions,
        .sample_peak_active_blocks = old.sample_peak_active_blocks,
        .sample_peak_waiting = old.sample_peak_waiting,
    };
    tally_step_so_far(replica, -1);
}
