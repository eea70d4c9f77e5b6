#include "analysis/common/cost.h"

#include <math.h>

#include "analysis/common/active_time.h"

#define SECONDS_PER_HOUR 3600.0

TierSpec cost_tier_spec(Arena *arena, const ReplicaGroup *group, size_t level)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(group->scenario, "tier", &count);
    TierSpec spec;
    KvsimError unused;
    if (level >= count || !tier_parse(arena, items[level].text, group->hardware, &spec, &unused)) {
        spec = (TierSpec){.kind = "swap", .tier = group->config->tiers[level]};
    }
    return spec;
}

double cost_of_tier(const TierSpec *spec, const KvsimGroupResult *figures,
                    const KvsimResult *result)
{
    const double paid_s = spec->tier.fleet_wide ? result->duration_s : figures->replica_seconds;
    return tier_cost_per_month(spec) * paid_s / (SECONDS_PER_HOUR * HOURS_PER_MONTH);
}

double cost_gpu_hours(const ReplicaGroup *group, const KvsimGroupResult *figures)
{
    return figures->replica_seconds * group_gpus_per_rank(group) / SECONDS_PER_HOUR;
}

Cost cost_of(Arena *arena, const Plan *plan, const KvsimResult *result)
{
    Cost cost = {0};
    for (size_t i = 0; i < plan_group_count(plan); i++) {
        const ReplicaGroup group = plan_group(plan, i);
        const double gpu_hours = cost_gpu_hours(&group, &result->groups[i]);
        cost.gpu_hours += gpu_hours;
        cost.gpus += gpu_hours * scenario_number_or(group.scenario, "gpu-price", NAN);
        for (size_t level = 0; level < (size_t)group.config->tier_count; level++) {
            const TierSpec spec = cost_tier_spec(arena, &group, level);
            cost.tiers += cost_of_tier(&spec, &result->groups[i], result);
        }
    }
    const double output_tokens = (double)result->output_tokens;
    cost.total = cost.gpus + cost.tiers;
    cost.per_hour = cost.total * SECONDS_PER_HOUR / result->duration_s;
    cost.active_share = active_paid_share(&plan->config, result);
    cost.per_million_tokens =
        cost.total * 1e6 / ((double)result->completed_prompt_tokens + output_tokens);
    cost.per_million_output_tokens = cost.total * 1e6 / output_tokens;
    return cost;
}

void cost_to_json(Arena *arena, const Cost *cost, cJSON *run)
{
    json_add_number(arena, run, "gpu_hours", cost->gpu_hours);
    if (isnan(cost->gpus)) {
        return;
    }
    cJSON *object = json_add_object(arena, run, "cost");
    json_add_number(arena, object, "gpus", cost->gpus);
    json_add_number(arena, object, "tiers", cost->tiers);
    json_add_number(arena, object, "total", cost->total);
    json_add_number(arena, object, "per_hour", cost->per_hour);
    json_add_number(arena, object, "per_million_tokens", cost->per_million_tokens);
    json_add_number(arena, object, "per_million_output_tokens", cost->per_million_output_tokens);
}
