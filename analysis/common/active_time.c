#include "analysis/common/active_time.h"

#include "sim/fleet/check.h"

/* The pools that a group keeps while it is idle; 0 if there is no such group. */
static double idle_pools(const KvsimConfig *config)
{
    if (config == NULL) {
        return 0;
    }
    const KvsimFleet *fleet = &config->fleet;
    return (double)MAX(1, config->data_parallel_size) * (autoscaler_is_on(&fleet->autoscaler)
                                                             ? fleet->autoscaler.min_replicas
                                                             : fleet->replicas);
}

double active_paid_share(const KvsimConfig *config, const KvsimResult *result)
{
    if (result->idle_s == 0 || active_time_s(result) <= 0) {
        return 1;
    }
    const double fixed_share = active_time_s(result) / result->duration_s;
    if (!autoscaler_is_on(&config->fleet.autoscaler)) {
        return fixed_share;
    }
    const double idle_paid_s = result->idle_s * (idle_pools(config) + idle_pools(config->prefill));
    return MAX(fixed_share, 1 - share_of(idle_paid_s, result->replica_seconds));
}
