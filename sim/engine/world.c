#include "sim/engine/world.h"

#include "sim/engine/config.h"

static const Future *future_for(World *world, const PolicySpec *spec)
{
    if (world->future == NULL && policy_spec_eviction_only(spec).sees_future) {
        world->future = future_create(world->arena, world->config.engine.block_size);
    }
    return world->future;
}

static bool add_level(World *world, const Registry *registry, int32_t index, KvsimError *error)
{
    const KvsimTier *tier = &world->config.tiers[index];
    PolicySpec spec = world->policy;
    if (tier->eviction != NULL &&
        !policy_spec_parse_eviction(world->arena, registry, tier->eviction, &spec, error)) {
        error_prefix(error, "tier %d", index + 1);
        return false;
    }
    const int64_t blocks = tier_capacity_blocks(tier, world->config.engine.block_bytes);
    if (blocks > 0) {
        TierLevel *level = &world->levels[world->level_count++];
        *level = (TierLevel){
            .config = tier,
            .index = index,
            .blocks = blocks,
            .block_size = world->config.engine.block_size,
            .block_bytes = world->config.engine.block_bytes,
            .policy = policy_spec_eviction_only(&spec),
            .future = future_for(world, &spec),
            .notes_offset = sizeof(KvsimJob) + world->note_bytes,
        };
        world->note_bytes += policy_spec_job_bytes(&level->policy);
    }
    return true;
}

bool world_init(World *world, Arena *arena, const KvsimConfig *config,
                const KvsimObserver *observer, KvsimError *error)
{
    *world = (World){
        .arena = arena,
        .config = *config,
        .observer = observer != NULL ? *observer : (KvsimObserver){0},
        .events = {.arena = arena},
        .offloaded = slab_of(arena, sizeof(Offloaded)),
        .error = error,
    };
    KvsimEngine *engine = &world->config.engine;
    engine->async_scheduling &= engine->num_speculative_tokens == 0 && !engine->prefill_first;
    Registry registry;
    if (!config_check(config, error) ||
        !registry_load(arena, config->plugins, config->plugin_count, &registry, error) ||
        !policy_spec_parse(arena, &registry, config->policy, engine->priority_scheduling,
                           &world->policy, error)) {
        return false;
    }
    step_model_init(&world->step_model, &world->config);
    future_for(world, &world->policy);
    world->note_bytes = policy_spec_job_bytes(&world->policy);
    for (int32_t index = 0; index < config->tier_count; index++) {
        if (!add_level(world, &registry, index, error)) {
            return false;
        }
    }
    recorder_init(&world->recorder, arena, config);
    return true;
}

Tier *world_tier(World *world, int32_t level)
{
    TierLevel *tier_level = &world->levels[level];
    if (tier_level->shared != NULL) {
        return tier_level->shared;
    }
    Tier *tier = tier_create(world->arena, tier_level, &world->events.now_ns, world->config.seed,
                             world->tiers.count);
    tier->policy.pool.keeps_runs_apart = world->router_lags;
    VECTOR_PUSH(world->arena, &world->tiers, tier);
    if (tier_level->config->fleet_wide) {
        tier_level->shared = tier;
    }
    return tier;
}
