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

void replica_tally_idle(Replica *replica)
{
    if (!replica->group->tallies_idle || batch_exists(replica->current)) {
        return;
    }
    const int64_t idle_ps =
        ps_between((Instant){replica->idle_since_ns, 0}, (Instant){now_of(replica), 0});
    replica->idle_since_ns = now_of(replica);
    tally_idle(&replica->tally, idle_ps, replica_active_blocks(replica),
               replica->kv.reserved_blocks, replica->waiting > 0 ? replica->wait : KVSIM_WAIT_NONE);
}

BlockUsage replica_begin_change(Replica *replica)
{
    replica_catch_up(replica);
    replica_tally_idle(replica);
    return (BlockUsage){replica_active_blocks(replica), replica->kv.reserved_blocks};
}

/* A step is tallied with the blocks that it ends with, so the part before now is corrected. */
void replica_end_change(Replica *replica, BlockUsage before)
{
    const int64_t active = before.active_blocks - replica_active_blocks(replica);
    const int64_t reserved = before.reserved_blocks - replica->kv.reserved_blocks;
    if (active != 0 || reserved != 0) {
        replica->tally.active_block_ps += (Wide)step_so_far_ps(replica) * active;
        replica->tally.reserved_block_ps += (Wide)step_so_far_ps(replica) * reserved;
    }
    replica_reschedule(replica);
}

static void fire_timers(Replica *replica)
{
    score_due_forecast(replica);
    finish_waits_aside(replica);
    policy_fire_timers(&replica->policy);
    replica->queue_changed |= replica->waiting > 0;
}

static void timer_fires(Event *event)
{
    Replica *replica = OWNER_OF(event, Replica, timer);
    const BlockUsage before = replica_begin_change(replica);
    fire_timers(replica);
    replica_end_change(replica, before);
}

static void init_kv_cache(Replica *replica)
{
    const EngineGroup *group = replica->group;
    const KvsimEngine *engine = replica->engine;
    const KvsimEviction *eviction = policy_eviction(&group->policy);
    const bool radix = group->scheduler->has_radix_cache;
    KvManager *kv = &replica->kv;
    kv_init(kv, replica->arena, &group->layout, engine->kv_blocks, eviction,
            &replica->world->events.now_ns);
    kv->pool.queues_empty_blocks = eviction->queues_empty_blocks && engine->enable_prefix_caching &&
                                   !engine->reuse_empty_blocks_first;
    kv->pool.keeps_runs_apart = replica->world->router_lags || radix;
    kv->pool.evicts_whole_leaves = kv->merges_duplicates = radix;
    /* A shared component may count the tree's leaves, and a second attempt may hit the first's. */
    kv->stores_lazily = eviction->queues_empty_blocks && group->level_count == 0 && !radix &&
                        policy_spec_is_simple(&group->policy) && !group->prefills_return &&
                        !group->config.plain_walk;
}

static Replica *create_above(World *world, const EngineGroup *group, int32_t index,
                             Tier *const *tiers)
{
    Arena *arena = arena_child(world->arena);
    Replica *replica = ARENA_NEW(arena, Replica);
    const KvsimEngine *engine = &group->config.engine;
    *replica = (Replica){
        .world = world,
        .group = group,
        .arena = arena,
        .engine = engine,
        .index = index,
        .queue = {.arena = arena},
        .retry_free_blocks = INT64_MAX,
        .idle_since_ns = world->events.now_ns,
        .step_end = {.fire = step_end_fires},
        .form = {.fire = form_fires},
        .timer = {.fire = timer_fires},
        .forecast = {.latest_blocks = -1, .due_ns = KVSIM_NEVER},
        .seen = seen_prefixes_of(arena, group->config.fleet.replicas),
        .tally = {.lowest_free_blocks = engine->kv_blocks},
    };
    batches_init(replica);
    steady_init(replica);
    init_kv_cache(replica);
    if (group->stages > 1) {
        replica->pipeline = pipeline_create(replica);
    }
    if (group->scheduler->state_bytes > 0) {
        replica->scheduler_state = arena_alloc(arena, 1, group->scheduler->state_bytes);
    }
    if (engine->num_speculative_tokens > 0) {
        replica->drafts = random_stream(arena, world->config.seed, "drafts", index);
    }
    const PolicySetup setup = {
        .spec = &group->policy,
        .pool = pool_of(replica),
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
    offload_init(replica, tiers);
    return replica;
}

Replica *replica_create(World *world, const EngineGroup *group, int32_t index)
{
    Tier *tiers[KVSIM_MAX_TIERS] = {0};
    for (int32_t level = 0; level < group->level_count; level++) {
        tiers[level] = world_tier(world, &group->levels[level]);
    }
    return create_above(world, group, index, tiers);
}

static void lose_cache(Pool *pool)
{
    pool->before_eviction = NULL; /* nothing is written back */
    pool_clear(pool);
}

Replica *replica_renew(Replica *old, const ReplicaTally *closed)
{
    World *world = old->world;
    events_cancel(&world->events, &old->step_end);
    events_cancel(&world->events, &old->form);
    events_cancel(&world->events, &old->timer);
    lose_cache(pool_of(old));
    for (int32_t level = 0; level < old->group->level_count; level++) {
        if (!old->group->levels[level].config->fleet_wide) {
            lose_cache(&old->tiers[level]->kv.pool);
        }
    }
    Replica *fresh = create_above(world, old->group, old->index, old->tiers);
    fresh->tally = *closed;
    pool_of(fresh)->evictions = pool_of(old)->evictions; /* samples count from the start */
    fresh->tally.evictions -= pool_of(old)->evictions;
    arena_destroy(old->arena);
    return fresh;
}

static void move_cache(Pool *pool, Policy *policy, World *world)
{
    arena_move(policy->arena, world->arena);
    pool->now_ns = policy->setup.now_ns = &world->events.now_ns;
}

void replica_move(Replica *replica, World *world)
{
    Events *old = &replica->world->events;
    Event *const events[] = {&replica->step_end, &replica->form, &replica->timer};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (heap_holds(&events[i]->link)) {
            const HeapKey key = old->heap.items[events[i]->link.place - 1].key;
            events_cancel(old, events[i]);
            events_set(&world->events, events[i], key);
        }
    }
    replica->world = world;
    move_cache(pool_of(replica), &replica->policy, world);
    for (int32_t level = 0; level < replica->group->level_count; level++) {
        move_cache(&replica->tiers[level]->kv.pool, &replica->tiers[level]->policy, world);
    }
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
        (!engine->enable_chunked_prefill && job->stage != STAGE_COPY &&
         cap_chunk(replica, prompt) > engine->max_num_batched_tokens)) {
        return KVSIM_EXCEEDS_MODEL_LEN;
    }
    if (blocks_for(replica, prompt) > engine->kv_blocks) {
        return KVSIM_EXCEEDS_POOL;
    }
    const ActiveComponent *component = policy_decider(&replica->policy, KVSIM_ALLOCATION);
    if (component->chosen->component->allocation->arrive == NULL) {
        return KVSIM_COMPLETED;
    }
    const KvsimVerdict verdict =
        component->chosen->component->allocation->arrive(component->state, &job->view);
    *back_off_ns = verdict.back_off_ns;
    return verdict.action == KVSIM_REFUSE ? KVSIM_REFUSED : KVSIM_COMPLETED;
}

void replica_submit(Replica *replica, Job *job)
{
    const BlockUsage before = replica_begin_change(replica);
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
        offload_note_arrival(replica, job);
        policy_notify(&replica->policy, KVSIM_EVENT_ARRIVED, &job->view);
    } else {
        replica->world->job_ended(replica->world, job, end, back_off_ns);
    }
    replica_end_change(replica, before);
}

void replica_cancel(Replica *replica, Job *job)
{
    const BlockUsage before = replica_begin_change(replica);
    job_remove(replica, job, KVSIM_EVENT_LEFT);
    replica_end_change(replica, before);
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
    const Link *prefilled = replica->read.count > 0 ? replica->read.first : replica->exported.first;
    return prefilled != NULL ? OWNER_OF(prefilled, Job, place) : queue_after(&replica->queue, NULL);
}

/* Settling can start a write-back, which ends a fast-forward. */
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
    return pool_usable_blocks(pool_of(replica), path, limit, KVSIM_NEVER);
}

/* It does not settle the pool, since watching must change nothing. */
KvsimGauges replica_sample(Replica *replica)
{
    replica_catch_up(replica);
    const Pool *pool = pool_of(replica);
    ReplicaTally *tally = &replica->tally;
    const int64_t active = replica_active_blocks(replica);
    const int64_t cached = MIN(pool->idle_blocks, pool->free_blocks);
    const KvsimGauges gauges = {
        .active_blocks = active,
        .reserved_blocks = replica->kv.reserved_blocks,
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
        .role = replica->group->role,
    };
    tally->sample_peak_active_blocks = tally->sample_peak_waiting = 0;
    return gauges;
}

/* Counts the part of the current step that lies before now, or takes it out in advance. */
static void tally_step_so_far(Replica *replica, int64_t sign)
{
    tally_steps(&replica->tally, 0, sign * step_so_far_ps(replica), replica_active_blocks(replica),
                replica->kv.reserved_blocks, replica->wait);
}

void replica_close_tally(Replica *replica)
{
    settle(replica);
    replica_tally_idle(replica);
    tally_step_so_far(replica, 1);
    replica->tally.evictions += pool_of(replica)->evictions;
    replica->tally.idle_block_ns += pool_of(replica)->idle_block_ns;
}

void replica_restart_tally(Replica *replica)
{
    settle(replica);
    const Pool *pool = pool_of(replica);
    const ReplicaTally old = replica->tally;
    replica->tally = (ReplicaTally){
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
    replica->idle_since_ns = now_of(replica);
    tally_step_so_far(replica, -1);
}
