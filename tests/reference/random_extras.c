/* What a random trial may have that only the engine can replay. */
#include <string.h>

#include "sim/routers/registry.h"
#include "tests/reference/random_draws.h"
#include "tests/reference/random_trial.h"

enum {
    BLOCK_BYTES = 1024
};

static void draw_tier(gsl_rng *random, const Trial *trial, KvsimTier *tier)
{
    const int64_t step_ns = random_trial_step_ns(trial);
    const double steps_per_s = 1 / ns_to_s(step_ns);
    const int32_t pool_blocks = (int32_t)trial->config.engine.kv_blocks;
    tier->replication = sometimes(random, 0.2, 1, 2);
    tier->capacity_bytes = (int64_t)between(random, 1, 4 * pool_blocks) * BLOCK_BYTES;
    tier->latency_ns = step_ns * sometimes(random, 0.7, 1, 8) / 16;
    tier->latency_p99_ns = tier->latency_ns * sometimes(random, 0.3, 2, 8);
    tier->bandwidth_bytes_per_s = BLOCK_BYTES * steps_per_s * (1 << between(random, 0, 8)) / 2;
    tier->iops = steps_per_s * sometimes(random, 0.2, 1, 32);
    tier->write_policy = (KvsimWritePolicy)between(random, KVSIM_WRITE_THROUGH, KVSIM_WRITE_BACK);
    tier->eviction = chance(random, 0.2) ? "fifo" : NULL;
    if (chance(random, 0.15)) {
        tier->fail_ns = trial->requests[0].arrival_ns + step_ns * between(random, 1, 60);
        tier->rebuild_ns = step_ns * between(random, 1, 30);
        tier->rebuild_bandwidth_share = 0.25;
    }
}

void random_trial_add_tiers(Arena *arena, Trial *trial)
{
    KvsimConfig *config = &trial->config;
    gsl_rng *random = random_stream(arena, config->seed, "trial tiers", 0);
    config->engine.block_bytes = BLOCK_BYTES;
    config->engine.enable_prefix_caching = true;
    config->tier_count = 1 + sometimes(random, 0.4, 1, 2);
    for (int32_t i = 0; i < config->tier_count; i++) {
        draw_tier(random, trial, &config->tiers[i]);
    }
    config->tiers[config->tier_count - 1].fleet_wide = chance(random, 0.3);
}

static void add_speculation(Arena *arena, Trial *trial)
{
    KvsimEngine *engine = &trial->config.engine;
    gsl_rng *random = random_stream(arena, trial->config.seed, "trial speculation", 0);
    engine->num_speculative_tokens = between(random, 1, 5);
    engine->lookahead_tokens = chance(random, 0.5) ? engine->num_speculative_tokens : 0;
    engine->acceptance_rate = between(random, 0, 10) / 10.0;
    engine->draft_token_ns = random_trial_step_ns(trial) * sometimes(random, 0.5, 1, 4) / 8;
}

static const char *draw_router(Arena *arena, gsl_rng *random, const KvsimFleet *fleet)
{
    RouterRegistry routers;
    KvsimError unused;
    routers_load(arena, NULL, 0, &routers, &unused);
    const char *name = routers.items[between(random, 0, (int32_t)routers.count - 1)].name;
    return strcmp(name, "recorded") == 0 ? fleet->router : name;
}

static void draw_admission_limits(gsl_rng *random, const Trial *trial, KvsimFrontDoor *door)
{
    const int64_t step_ns = random_trial_step_ns(trial);
    const int32_t pool_blocks = (int32_t)trial->config.engine.kv_blocks;
    door->max_concurrency = sometimes(random, 0.3, 1, 12);
    door->max_queued_requests = sometimes(random, 0.3, 1, 4);
    door->bucket_per_s = sometimes(random, 0.2, 1, 8) / 4.0 / ns_to_s(step_ns);
    door->bucket_size = between(random, 1, 5);
    door->priority_reserve = sometimes(random, 0.4, 1, 10) / 10.0;
    if (chance(random, 0.4)) {
        const int32_t low_blocks = between(random, 1, pool_blocks);
        door->watermarks.low_blocks = low_blocks;
        door->watermarks.emergency_blocks = between(random, 0, low_blocks);
        door->watermarks.recovery_blocks = between(random, low_blocks, pool_blocks);
        door->watermarks.reaction_ns = step_ns * sometimes(random, 0.6, 1, 8) / 2;
    }
}

static void draw_autoscaler(gsl_rng *random, int64_t step_ns, KvsimFleet *fleet)
{
    KvsimAutoscaler *autoscaler = &fleet->autoscaler;
    const int32_t metric = between(random, 0, KVSIM_SCALE_METRIC_COUNT - 1);
    autoscaler->targets[metric] = between(random, 1, 9) / 10.0;
    autoscaler->min_replicas = 1;
    autoscaler->max_replicas = fleet->replicas + between(random, 0, 2);
    autoscaler->tolerance = 0.1;
    autoscaler->interval_ns = step_ns * between(random, 2, 30) / 2;
    autoscaler->scale_down_window_ns = step_ns * between(random, 0, 30);
    autoscaler->startup_ns = step_ns * sometimes(random, 0.7, 1, 20);
}

static void draw_replica_events(Arena *arena, gsl_rng *random, Trial *trial)
{
    KvsimFleet *fleet = &trial->config.fleet;
    fleet->event_count = between(random, 1, 4);
    KvsimReplicaEvent *events = ARENA_ARRAY(arena, KvsimReplicaEvent, fleet->event_count);
    for (int32_t i = 0; i < fleet->event_count; i++) {
        const KvsimRequest *request = &trial->requests[between(random, 0, trial->count - 1)];
        events[i].time_ns =
            request->arrival_ns + random_trial_step_ns(trial) * between(random, 0, 20) / 2;
        events[i].action =
            (KvsimReplicaAction)between(random, KVSIM_REPLICA_JOINS, KVSIM_REPLICA_FAILS);
        events[i].replica = between(random, -1, fleet->replicas - 1);
    }
    fleet->events = events;
}

void random_trial_add_fleet(Arena *arena, Trial *trial)
{
    KvsimFleet *fleet = &trial->config.fleet;
    gsl_rng *random = random_stream(arena, trial->config.seed, "trial fleet", 0);
    const int64_t step_ns = random_trial_step_ns(trial);
    const int32_t fewest_replicas = between(random, 1, 4);
    fleet->replicas = MAX(fleet->replicas, fewest_replicas);
    fleet->router = draw_router(arena, random, fleet);
    fleet->router_lag_ns = step_ns * sometimes(random, 0.3, 1, 20) / 2;
    fleet->clients.retries = sometimes(random, 0.5, 1, 3);
    fleet->clients.back_off_ns = step_ns * between(random, 0, 6) / 2;
    fleet->clients.jitter = sometimes(random, 0.3, 1, 10) / 10.0;
    fleet->clients.timeout_ns = step_ns * sometimes(random, 0.4, 1, 80) / 2;
    for (int32_t i = 0; i < trial->count; i++) {
        const uint64_t session = (uint64_t)sometimes(random, 0.5, 1, 5);
        trial->requests[i].session = MAX(trial->requests[i].session, session);
    }
    if (chance(random, 0.5)) {
        draw_admission_limits(random, trial, &fleet->door);
    }
    if (chance(random, 0.3)) {
        draw_autoscaler(random, step_ns, fleet);
    }
    if (chance(random, 0.4)) {
        draw_replica_events(arena, random, trial);
    }
}

void random_trial_add_anything(Arena *arena, Trial *trial)
{
    KvsimConfig *config = &trial->config;
    gsl_rng *random = random_stream(arena, config->seed, "trial extras", 0);
    const int64_t step_ns = random_trial_step_ns(trial);
    if (chance(random, 0.4)) {
        random_trial_add_tiers(arena, trial);
        config->engine.swap_on_preemption = chance(random, 0.5);
        if (config->engine.swap_on_preemption && chance(random, 0.4)) {
            config->tiers[0].write_policy = KVSIM_WRITE_NONE;
        }
    }
    if (chance(random, 0.12)) {
        add_speculation(arena, trial);
    }
    if (config->engine.max_loras > 0) {
        config->engine.lora_load_ns = step_ns * sometimes(random, 0.7, 1, 8) / 2;
    }
    for (int32_t i = sometimes(random, 0.2, 1, trial->count / 2); i > 0; i--) {
        trial->requests[i - 1].warmup = true;
    }
    if (chance(random, 0.4)) {
        random_trial_add_fleet(arena, trial);
    }
    config->slo.ttft_ns = step_ns * sometimes(random, 0.3, 1, 20);
    config->slo.tpot_ns = step_ns * sometimes(random, 0.3, 1, 4);
}
