#include "scenarios/plan.h"

#include "scenarios/fleet/disaggregation.h"
#include "scenarios/fleet/fleet.h"
#include "scenarios/fleet/offload.h"
#include "scenarios/fleet/tiers.h"
#include "scenarios/hardware/engine.h"
#include "scenarios/hardware/scheduler.h"
#include "scenarios/parse/unused.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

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

/* `config` has what the groups share: the policy, the plugins, the SLO and the seed. */
static bool configure_group(Arena *arena, KvsimRole role, Scenario *scenario, Hardware *hardware,
                            KvsimConfig *config, Notes *notes, KvsimError *error)
{
    tiers_assume_token_bytes(scenario, notes);
    if (!engine_configure(arena, scenario, hardware, &config->engine, notes, error)) {
        return false;
    }
    hardware->role = role;
    if (!hardware_fit(arena, scenario, hardware, config, notes, error) ||
        !scheduler_configure(scenario, hardware, config, notes, error) ||
        !offload_configure(arena, scenario, hardware, &config->engine, notes, error) ||
        !fleet_configure(arena, scenario, hardware, config, notes, error)) {
        return false;
    }
    tiers_add_swap_space(scenario, hardware, config, notes);
    return true;
}

static void add_prefillers_sentences(Arena *arena, Sentences *all, const Sentences *prefillers)
{
    const size_t decoders_count = all->count;
    for (size_t i = 0; i < prefillers->count; i++) {
        if (name_index(all->items, decoders_count, prefillers->items[i]) == decoders_count) {
            VECTOR_PUSH(arena, all,
                        text_format(arena, "On the prefillers: %s", prefillers->items[i]));
        }
    }
}

static bool configure_both_groups(Arena *arena, Plan *plan, KvsimError *error)
{
    Scenario *scenario = disaggregation_prepare(arena, plan->scenario, &plan->notes);
    Hardware *hardware = ARENA_NEW(arena, Hardware);
    KvsimConfig *config = ARENA_NEW(arena, KvsimConfig);
    *config = plan->config;
    Notes notes = {.arena = arena};
    if (!configure_group(arena, KVSIM_ROLE_DECODE, plan->scenario, &plan->hardware, &plan->config,
                         &plan->notes, error)) {
        error_prefix(error, "the decoders");
        return false;
    }
    if (!configure_group(arena, KVSIM_ROLE_PREFILL, scenario, hardware, config, &notes, error)) {
        error_prefix(error, "the prefillers");
        return false;
    }
    add_prefillers_sentences(arena, &plan->notes.notes, &notes.notes);
    add_prefillers_sentences(arena, &plan->notes.warnings, &notes.warnings);
    ReplicaGroup *prefillers = ARENA_NEW(arena, ReplicaGroup);
    *prefillers = (ReplicaGroup){KVSIM_ROLE_PREFILL, scenario, hardware, config};
    plan->prefillers = prefillers;
    const ReplicaGroup decoders = plan_group(plan, 0);
    scenario_keep_overrides(plan->scenario, "prefill", scenario);
    return disaggregation_configure(arena, &decoders, prefillers, &plan->config, &plan->notes,
                                    error);
}

bool plan_configure(Arena *arena, const Scenario *scenario, Plan *plan, KvsimError *error)
{
    *plan = (Plan){.scenario = scenario_copy(arena, scenario),
                   .config = kvsim_default_config(),
                   .notes = {.arena = arena}};
    KvsimConfig *config = &plan->config;
    if (!slos_read(arena, scenario, &plan->slos, error) || !read_policies(arena, plan, error)) {
        return false;
    }
    config->slo = slos_per_request(&plan->slos);
    config->slo_client_ttft_ns = slos_client_ttft_ns(&plan->slos);
    config->seed = (uint64_t)scenario_integer(scenario, "seed");
    if (scenario_integer(scenario, "prefill-replicas") > 0) {
        return configure_both_groups(arena, plan, error);
    }
    warn_of_unused(scenario, "prefill kv-transfer-bandwidth kv-transfer-time local-prefill",
                   "--prefill-replicas", &plan->notes);
    return configure_group(arena, KVSIM_ROLE_BOTH, plan->scenario, &plan->hardware, config,
                           &plan->notes, error);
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

KvsimConfig *plan_unshare_prefillers(Arena *arena, Plan *copy)
{
    KvsimConfig *config = ARENA_NEW(arena, KvsimConfig);
    ReplicaGroup *prefillers = ARENA_NEW(arena, ReplicaGroup);
    *config = *copy->config.prefill;
    *prefillers = *copy->prefillers;
    prefillers->config = copy->config.prefill = config;
    copy->prefillers = prefillers;
    return config;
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
    cJSON *setup = json_add_object(arena, result, "setup");
    int64_t gpus = 0;
    for (size_t i = 0; i < plan_group_count(plan); i++) {
        const ReplicaGroup group = plan_group(plan, i);
        group_describe(arena, &group, i == 0 ? setup : json_add_object(arena, setup, "prefill"));
        gpus += group_gpus(&group);
    }
    json_add_integer(arena, setup, "gpus", gpus);
    if (plan->prefillers != NULL) {
        disaggregation_describe(arena, &plan->config, setup);
    }
}
