#include "scenarios/plan.h"

#include <math.h>

#include "scenarios/fleet/fleet.h"
#include "scenarios/fleet/tiers.h"
#include "scenarios/hardware/engine.h"

static bool read_policies(Arena *arena, Plan *plan, KvsimError *error)
{
    const PolicySpec *specs = NULL;
    if (!plugins_load(arena, plan->scenario, &plan->plugins, error) ||
        !policies_read(arena, plan->scenario, &plan->plugins, &plan->policies, &specs, error)) {
        return false;
    }
    plugins_configure(&plan->plugins, &plan->config);
    plan->config.policy = plan->policies.items[0];
    return true;
}

bool plan_configure(Arena *arena, const Scenario *scenario, Plan *plan, KvsimError *error)
{
    *plan = (Plan){.scenario = scenario_copy(arena, scenario),
                   .config = kvsim_default_config(),
                   .notes = {.arena = arena}};
    KvsimConfig *config = &plan->config;
    Hardware *hardware = &plan->hardware;
    Notes *notes = &plan->notes;
    if (!slos_read(arena, scenario, &plan->slos, error)) {
        return false;
    }
    config->slo = slos_per_request(&plan->slos);
    config->seed = (uint64_t)scenario_integer(scenario, "seed");
    tiers_assume_token_bytes(plan->scenario, notes);
    if (!engine_configure(arena, plan->scenario, hardware, &config->engine, notes, error) ||
        !read_policies(arena, plan, error) ||
        !hardware_fit(arena, plan->scenario, hardware, config, notes, error) ||
        !fleet_configure(arena, plan->scenario, hardware, config, notes, error)) {
        return false;
    }
    tiers_add_swap_space(plan->scenario, hardware, config, notes);
    return true;
}

bool plan_build(Arena *arena, const Scenario *scenario, const Traffic *earlier, Plan *plan,
                KvsimError *error)
{
    if (!traffic_check_named(scenario, error) || !plan_configure(arena, scenario, plan, error) ||
        !traffic_open(arena, plan->scenario, earlier, &plan->notes, &plan->traffic, error)) {
        return false;
    }
    traffic_warn_of_false_bursts(plan->traffic, &plan->notes);
    fleet_note_traffic(arena, &plan->config, traffic_facts(plan->traffic), &plan->notes);
    if (!traffic_facts(plan->traffic)->has_identity && plan->config.engine.enable_prefix_caching) {
        notes_add(&plan->notes,
                  "These requests have no prefix identity, so no reuse was assumed and the hit "
                  "rate cannot be told; --assume-hit-rate gives them some.");
    }
    return true;
}

size_t plan_group_count(const Plan *plan)
{
    return plan->prefillers != NULL ? 2 : 1;
}

ReplicaGroup plan_group(const Plan *plan, size_t index)
{
    if (index > 0) {
        return *plan->prefillers;
    }
    return (ReplicaGroup){.role = plan->prefillers != NULL ? KVSIM_ROLE_DECODE : KVSIM_ROLE_BOTH,
                          .scenario = plan->scenario,
                          .hardware = &plan->hardware,
                          .config = &plan->config};
}

void plan_note_first_policy_only(const Plan *plan, Notes *notes)
{
    if (plan->policies.count > 1) {
        notes_add(notes, "Only the first policy, %s, was replayed.", plan->config.policy);
    }
}

void plan_describe(Arena *arena, const Plan *plan, cJSON *result)
{
    if (plan->traffic != NULL) {
        traffic_describe(arena, plan->traffic, json_add_object(arena, result, "trace"));
    }
    plugins_describe(arena, &plan->plugins, result);
    const KvsimEngine *engine = &plan->config.engine;
    const double blocks = (double)engine->kv_blocks;
    cJSON *setup = json_add_object(arena, result, "setup");
    hardware_describe(arena, &plan->hardware, setup);
    json_add_integer(arena, setup, "replicas", plan->config.fleet.replicas);
    json_add_integer(arena, setup, "block_size", engine->block_size);
    json_add_number(arena, setup, "kv_blocks", blocks);
    json_add_number(arena, setup, "kv_tokens", blocks * engine->block_size);
    json_add_number(arena, setup, "kv_bytes",
                    engine->block_bytes > 0 ? blocks * (double)engine->block_bytes : NAN);
    json_add_number(arena, setup, "max_model_len",
                    engine->max_model_len > 0 ? (double)engine->max_model_len : NAN);
}
