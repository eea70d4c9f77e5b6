#include "sim/engine/world.h"

#include "sim/engine/config.h"

static const Future *future_for(World *world, const PolicySpec *spec)
{
    if (world->future == NULL && policy_spec_eviction_only(spec).sees_future) {
        world->future = future_create(world->arena, world->groups->layout.block_size);
    }
    return world->future;
}

static bool add_level(World *world, EngineGroup *group, const Registry *registry, int32_t index,
                      KvsimError *error)
{
    const KvsimTier *tier = &group->config.tiers[index];
    PolicySpec spec = group->policy;
    if (tier->eviction != NULL &&
        !policy_spec_parse_eviction(world->arena, registry, tier->eviction, &spec, error)) {
        error_prefix(error, "tier %d", index + 1);
        return false;
    }
    const int64_t blocks = tier_capacity_blocks(tier, group->config.engine.block_bytes);
    if (blocks == 0) {
        return true;
    }
    TierLevel *level = &group->levels[group->level_count++];
    *level = (TierLevel){
        .config = tier,
        .index = index,
        .blocks = blocks,
        .layout = &group->layout,
        .block_bytes = group->config.engine.block_bytes,
        .policy = policy_spec_eviction_only(&spec),
        .future = future_for(world, &spec),
        .notes_offset = sizeof(KvsimJob) + world->note_bytes,
    };
    world->note_bytes += policy_spec_job_bytes(&level->policy);
    return true;
}

static bool init_groups(World *world, const Registry *registry, KvsimError *error)
{
    const bool split = world->config.prefill != NULL;
    world->group_count = 1 + split;
    world->groups = ARENA_ARRAY(world->arena, EngineGroup, world->group_count);
    world->step_models = ARENA_ARRAY(world->arena, StepModel, world->group_count);
    for (int32_t i = 0; i < world->group_count; i++) {
        EngineGroup *group = &world->groups[i];
        const KvsimRole role = i > 0   ? KVSIM_ROLE_PREFILL
                               : split ? KVSIM_ROLE_DECODE
                                       : KVSIM_ROLE_BOTH;
        if (!group_init(group, world->arena, registry, &world->config, role, error)) {
            return false;
        }
        step_model_init(&world->step_models[i], &group->config);
        future_for(world, &group->policy);
        world->note_bytes = MAX(world->note_bytes, policy_spec_job_bytes(&group->policy));
    }
    for (EngineGroup *group = world->groups; group < world->groups + world->group_count; group++) {
        for (int32_t index = 0; index < group->config.tier_count; index++) {
            if (!add_level(world, group, registry, index, error)) {
                return false;
            }
        }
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
    Registry registry;
    if (!config_check(config, error) ||
        !registry_load(arena, config->plugins, config->plugin_count, &registry, error) ||
        !init_groups(world, &registry, error)) {
        return false;
    }
    recorder_init(&world->recorder, arena, config);
    return true;
}

void world_init_apart(World *world, const World *whole, Arena *arena, KvsimError *error)
{
    *world = *whole;
    world->arena = arena;
    world->events = (Events){.arena = arena, .now_ns = whole->events.now_ns};
    world->offloaded = slab_of(arena, sizeof(Offloaded));
    world->error = error;
}

Tier *world_tier(World *world, const TierLevel *level)
{
    if (level->shared != NULL) {
        return level->shared;
    }
    Tier *tier = tier_create(arena_child(world->arena), level, &world->events.now_ns,
                             world->config.seed, world->tiers.count);
    tier->kv.pool.keeps_runs_apart = world->router_lags;
    VECTOR_PUSH(world->arena, &world->tiers, tier);
    /* Both roles use one fleet-wide tier, if they have it at the same depth. */
    for (int32_t i = 0; level->config->fleet_wide && i < world->group_count; i++) {
        EngineGroup *group = &world->groups[i];
        for (TierLevel *same = group->levels; same < group->levels + group->level_count; same++) {
            if (same->index == level->index && same->config->fleet_wide) {
                same->shared = tier;
            }
        }
    }
    return tier;
}
