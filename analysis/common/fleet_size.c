#include "analysis/common/fleet_size.h"

#include <math.h>
#include <string.h>

#include "analysis/common/cost.h"
#include "analysis/common/units.h"
#include "sim/base/text.h"

FleetSize fleet_size_of(const Plan *plan)
{
    return (FleetSize){plan->config.fleet.replicas,
                       plan->prefillers != NULL ? plan->prefillers->config->fleet.replicas : 0};
}

bool fleet_size_apply(FleetSize size, Scenario *scenario, KvsimError *error)
{
    return scenario_set_number(scenario, "replicas", (double)size.replicas, error) &&
           (size.prefillers == 0 ||
            scenario_set_number(scenario, "prefill-replicas", (double)size.prefillers, error));
}

void fleet_size_to_json(Arena *arena, FleetSize size, cJSON *object)
{
    json_add_integer(arena, object, "replicas", size.replicas);
    if (size.prefillers > 0 && json_at(object, "prefill_replicas") == NULL) {
        json_add_integer(arena, object, "prefill_replicas", size.prefillers);
    }
}

const char *fleet_size_phrase(Arena *arena, FleetSize size)
{
    return size.prefillers == 0
               ? show_counted(arena, (double)size.replicas, "replica")
               : text_format(arena, "%s and %s",
                             show_counted(arena, (double)size.prefillers, "prefiller"),
                             show_counted(arena, (double)size.replicas, "decoder"));
}

FleetRates fleet_gpus(const Plan *plan)
{
    return (FleetRates){.per_replica = plan->hardware.gpus_per_replica,
                        .per_prefiller = plan->prefillers != NULL
                                             ? plan->prefillers->hardware->gpus_per_replica
                                             : 0};
}

FleetRates fleet_prices(Arena *arena, const Plan *plan)
{
    FleetRates prices = {0};
    for (size_t i = 0; i < plan_group_count(plan); i++) {
        const ReplicaGroup group = plan_group(plan, i);
        double *own = i == 0 ? &prices.per_replica : &prices.per_prefiller;
        *own =
            group.hardware->gpus_per_replica * scenario_number_or(group.scenario, "gpu-price", NAN);
        for (size_t level = 0; level < (size_t)group.config->tier_count; level++) {
            const TierSpec spec = cost_tier_spec(arena, &group, level);
            const double per_hour = tier_cost_per_month(&spec) / HOURS_PER_MONTH;
            *own += spec.tier.fleet_wide ? 0 : per_hour * group_ranks(&group);
            prices.shared += spec.tier.fleet_wide ? per_hour : 0;
        }
    }
    return prices;
}

const char *fleet_gpus_phrase(Arena *arena, const Plan *plan, FleetSize size)
{
    const FleetRates gpus = fleet_gpus(plan);
    const Gpu *gpu = plan->hardware.deployment.gpu;
    const Gpu *prefill_gpu =
        plan->prefillers != NULL ? plan->prefillers->hardware->deployment.gpu : gpu;
    if (gpu == NULL || prefill_gpu == NULL) {
        return show_counted(arena, fleet_total(&gpus, size), "GPU");
    }
    if (strcmp(gpu->name, prefill_gpu->name) == 0) {
        return text_format(arena, "%s x %s", show_count(arena, fleet_total(&gpus, size)),
                           gpu->name);
    }
    return text_format(arena, "%s x %s and %s x %s",
                       show_count(arena, gpus.per_prefiller * (double)size.prefillers),
                       prefill_gpu->name,
                       show_count(arena, gpus.per_replica * (double)size.replicas), gpu->name);
}
