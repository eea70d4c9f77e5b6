#include "scenarios/plan.h"

#include <math.h>
#include <string.h>

#include "scenarios/engine.h"
#include "sim/policies/spec.h"

static bool is_listed(const Plan *plan, const char *policy)
{
    for (size_t i = 0; i < plan->policies.count; i++) {
        if (strcmp(plan->policies.items[i], policy) == 0) {
            return true;
        }
    }
    return false;
}

static bool read_policies(Arena *arena, Plan *plan, KvsimError *error)
{
    KvsimConfig *config = &plan->config;
    Registry registry;
    if (!registry_load(arena, config->plugins, config->plugin_count, &registry, error)) {
        return false;
    }
    size_t count = 0;
    const OptionValue *items = scenario_items(plan->scenario, "policy", &count);
    if (count == 0) {
        return FAIL(error, "--policy names no policy");
    }
    for (size_t i = 0; i < count; i++) {
        PolicySpec spec;
        if (!policy_spec_parse(arena, &registry, items[i].text, config->engine.priority_scheduling,
                               &spec, error)) {
            return false;
        }
        if (is_listed(plan, items[i].text)) {
            return FAIL(error, "--policy names %.60s twice", items[i].text);
        }
        VECTOR_PUSH(arena, &plan->policies, items[i].text);
    }
    config->policy = items[0].text;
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
    return engine_configure(arena, plan->scenario, hardware, &config->engine, notes, error) &&
           read_policies(arena, plan, error) &&
           hardware_fit(arena, plan->scenario, hardware, config, notes, error) &&
           engine_add_swap_space(plan->scenario, hardware, config, notes, error);
}

bool plan_build(Arena *arena, const Scenario *scenario, const Traffic *earlier, Plan *plan,
                KvsimError *error)
{
    if (!traffic_is_named(scenario)) {
        return FAIL(error, "there are no requests to replay; give --trace FILE, or generate some "
                           "with --preset chat");
    }
    if (!plan_configure(arena, scenario, plan, error) ||
        !traffic_open(arena, plan->scenario, earlier, &plan->notes, &plan->traffic, error)) {
        return false;
    }
    if (!traffic_facts(plan->traffic)->has_identity && plan->config.engine.enable_prefix_caching) {
        notes_add(&plan->notes,
                  "These requests have no prefix identity, so no reuse was assumed and the hit "
                  "rate cannot be told; --assume-hit-rate gives them some.");
    }
    return true;
}

void plan_describe(Arena *arena, const Plan *plan, cJSON *result)
{
    if (plan->traffic != NULL) {
        traffic_describe(arena, plan->traffic, json_add_object(arena, result, "trace"));
    }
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
