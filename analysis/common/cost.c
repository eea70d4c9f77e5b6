#include "analysis/common/cost.h"

#include <math.h>

#define SECONDS_PER_HOUR 3600.0

TierSpec cost_tier_spec(Arena *arena, const Plan *plan, size_t level)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(plan->scenario, "tier", &count);
    TierSpec spec;
    KvsimError unused;
    if (level >= count || !tier_parse(arena, items[level].text, &plan->hardware, &spec, &unused)) {
        spec = (TierSpec){"swap", plan->config.tiers[level], 0};
    }
    return spec;
}

double cost_of_tier(const TierSpec *spec, const KvsimResult *result)
{
    const double paid_s = spec->tier.fleet_wide ? result->duration_s : result->replica_seconds;
    return (double)spec->tier.capacity_bytes / BYTES_PER_GIB * spec->price_per_gib_month * paid_s /
           (SECONDS_PER_HOUR * HOURS_PER_MONTH);
}

Cost cost_of(Arena *arena, const Plan *plan, const KvsimResult *result)
{
    Cost cost = {.gpu_hours =
                     result->replica_seconds * plan->hardware.gpus_per_replica / SECONDS_PER_HOUR};
    for (size_t level = 0; level < (size_t)plan->config.tier_count; level++) {
        const TierSpec spec = cost_tier_spec(arena, plan, level);
        cost.tiers += cost_of_tier(&spec, result);
    }
    const double output_tokens = (double)result->output_tokens;
    cost.gpus = cost.gpu_hours * scenario_number_or(plan->scenario, "gpu-price", NAN);
    cost.total = cost.gpus + cost.tiers;
    cost.per_hour = cost.total * SECONDS_PER_HOUR / result->duration_s;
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
