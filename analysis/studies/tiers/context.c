#include "analysis/studies/tiers/context.h"

#include <math.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

static const double USUAL_DRAM_BYTES_PER_GPU = 256 * BYTES_PER_GIB;

static TiersOptions read_options(const Plan *plan, int32_t gpus_per_pool)
{
    const Scenario *scenario = plan->scenario;
    /* With no SLO, a stack is not blamed for requests that were rejected. */
    const bool counts_rejections = plan->slos.count > 0 || scenario_given(scenario, "max-rejected");
    return (TiersOptions){
        .target_hit_rate = scenario_number_or(scenario, "target-hit-rate", NAN),
        .ttl_s = scenario_number_or(scenario, "ttl", NAN),
        .latency_budget_s = scenario_number_or(scenario, "latency-budget", NAN),
        .gpu_price = scenario_number_or(plan_group(plan, plan_group_count(plan) - 1).scenario,
                                        "gpu-price", NAN),
        .headroom = scenario_number(scenario, "headroom"),
        .redundancy = scenario_number(scenario, "redundancy"),
        .max_dram_bytes =
            scenario_number_or(scenario, "max-dram", USUAL_DRAM_BYTES_PER_GPU * gpus_per_pool),
        .max_rejected = counts_rejections ? scenario_number(scenario, "max-rejected") : 1,
        .rebuild_ns = scenario_time_ns(scenario, "rebuild-time"),
        .rebuild_share = scenario_number(scenario, "rebuild-share"),
        .threads = scenario_integer(scenario, "jobs")};
}

bool tiers_context_open(Arena *arena, const Plan *plan, TiersContext *context, KvsimError *error)
{
    const ReplicaGroup group = plan_group(plan, plan_group_count(plan) - 1);
    *context = (TiersContext){.arena = arena,
                              .plan = plan,
                              .group = group,
                              .pools = group.config->fleet.replicas * group_ranks(&group),
                              .gpus_per_pool = group_gpus_per_rank(&group)};
    context->options = read_options(plan, context->gpus_per_pool);
    const Recording *recording = NULL;
    if (!arrival_span(arena, plan->traffic, &context->span, error) ||
        !recording_create(arena, plan->traffic, &recording, error)) {
        return false;
    }
    context->cache =
        (PromptCache){.make_source = recording_source, .recipe = recording, .config = group.config};
    return prompt_cache_open(arena, &context->cache, error);
}

double tiers_token_bytes(const TiersContext *context)
{
    const PromptCache *cache = &context->cache;
    const double blocks =
        cache->lru.distinct_blocks > 0
            ? MAX(1, (double)cache->ceiling.blocks / (double)cache->lru.distinct_blocks)
            : 1;
    return blocks * (double)context->group.config->engine.block_bytes / cache->lru.block_size;
}

const char *tiers_option_name(Arena *arena, const TiersContext *context, const char *name)
{
    return context->group.role == KVSIM_ROLE_PREFILL ? text_format(arena, "prefill.%s", name)
                                                     : name;
}

const char *tiers_flag(Arena *arena, const TiersContext *context, const char *name,
                       const char *value)
{
    return context->group.role == KVSIM_ROLE_PREFILL
               ? text_format(arena, "--prefill %s=%s", name, value)
               : text_format(arena, "--%s %s", name, value);
}

const char *tiers_pool_owner(const TiersContext *context)
{
    if (context->group.config->data_parallel_size > 1) {
        return "data-parallel rank";
    }
    return context->group.role == KVSIM_ROLE_PREFILL ? "prefiller" : "replica";
}
