#include "sim/engine/group.h"

#include "sim/base/text.h"
#include "sim/engine/scheduler.h"

static const Scheduler *scheduler_of(const KvsimConfig *config)
{
    switch (config->scheduler) {
    case KVSIM_SCHEDULER_SGLANG:
        return &scheduler_sglang;
    case KVSIM_SCHEDULER_TRTLLM:
        return &scheduler_trtllm;
    default:
        return config->engine.prefill_first ? &scheduler_vllm_v0 : &scheduler_vllm;
    }
}

static KvsimConfig own_config(const KvsimConfig *run, KvsimRole role)
{
    KvsimConfig config = role == KVSIM_ROLE_PREFILL ? *run->prefill : *run;
    config.policy = run->policy;
    config.plugins = run->plugins;
    config.plugin_count = run->plugin_count;
    config.router_plugins = run->router_plugins;
    config.router_plugin_count = run->router_plugin_count;
    config.fleet.router_lag_ns = run->fleet.router_lag_ns;
    config.slo = run->slo;
    config.seed = run->seed;
    config.plain_walk = run->plain_walk;
    return config;
}

/* Recent vLLM keeps one batch more in flight than it has stages; 0.19 only without a pipeline. */
static int32_t batches_in_flight(const EngineGroup *group)
{
    const bool ahead = group->config.engine.async_scheduling;
    return group->stages + (ahead && (group->stages == 1 || !group->config.vllm_0_19));
}

static void settle_engine(EngineGroup *group)
{
    KvsimEngine *engine = &group->config.engine;
    const bool sglang = group->scheduler == &scheduler_sglang;
    engine->async_scheduling &= engine->num_speculative_tokens == 0 && !engine->prefill_first &&
                                !(sglang && group->stages > 1);
    if (sglang && !engine->enable_chunked_prefill) {
        engine->max_num_batched_tokens = INT32_MAX;
    }
}

/* The scheduler's own victim stands in for the usual one, unless the policy names that. */
static bool parse_policy(EngineGroup *group, Arena *arena, const Registry *registry,
                         KvsimError *error)
{
    const char *text = group->config.policy;
    const bool by_priority = group->config.engine.priority_scheduling;
    PolicySpec *spec = &group->policy;
    if (!policy_spec_parse(arena, registry, text, by_priority, spec, error)) {
        return false;
    }
    const char *victim = spec->components[spec->decider[KVSIM_VICTIM]].component->name;
    if (group->scheduler->victim == NULL || strcmp(victim, "newest") != 0 ||
        strstr(text, "victim=") != NULL) {
        return true;
    }
    text = text_format(arena, "%s:victim=%s", text, group->scheduler->victim);
    return policy_spec_parse(arena, registry, text, by_priority, spec, error);
}

static void derive_rules(EngineGroup *group, const KvsimConfig *run)
{
    const KvsimConfig *config = &group->config;
    const KvsimEngine *engine = &config->engine;
    const Scheduler *scheduler = group->scheduler;
    const KvLayout *layout = &group->layout;
    group->wasted_decodes = scheduler->wastes_last_decode && engine->async_scheduling &&
                            group->role != KVSIM_ROLE_PREFILL;
    group->cuts_chunks = layout->aligns_chunks || scheduler->cut_chunk != NULL;
    group->watches_prefills = scheduler->publishes_results || group->role == KVSIM_ROLE_PREFILL;
    /* A side group frees blocks as it goes, which can start a write-back at any step. */
    const bool writes_back = layout->side_count > 0 && config->tier_count > 0 &&
                             config->tiers[0].write_policy == KVSIM_WRITE_BACK;
    group->decodes_steadily = !config->plain_walk && engine->num_speculative_tokens == 0 &&
                              engine->lookahead_tokens == 0 && group->stages == 1 && !writes_back;
    group->tallies_idle = group->role != KVSIM_ROLE_BOTH || group->in_lockstep;
    group->tiers_cache = layout->caches || (!layout->has_state && layout->fixed_blocks == 0);
    group->prefills_return = group->role == KVSIM_ROLE_PREFILL &&
                             (run->fleet.clients.retries > 0 || run->fleet.event_count > 0 ||
                              config->fleet.event_count > 0);
}

bool group_init(EngineGroup *group, Arena *arena, const Registry *registry, const KvsimConfig *run,
                KvsimRole role, KvsimError *error)
{
    group->config = own_config(run, role);
    KvsimConfig *config = &group->config;
    group->role = role;
    group->index = role == KVSIM_ROLE_PREFILL;
    group->scheduler = scheduler_of(config);
    group->ranks = MAX(config->data_parallel_size, 1);
    group->stages = MAX(config->pipeline_parallel_size, 1);
    group->in_lockstep = config->data_parallel_lockstep && group->ranks > 1;
    settle_engine(group);
    group->batches = batches_in_flight(group);
    group->layout = kv_layout_of(arena, config, group->batches);
    config->engine.block_size = group->layout.block_size;
    config->engine.state_blocks = group->layout.fixed_blocks;
    config->engine.enable_prefix_caching = group->layout.caches;
    derive_rules(group, run);
    return parse_policy(group, arena, registry, error);
}
