#include "analysis/common/active_time.h"

#include "sim/base/numbers.h"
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

static void restate(double *share, double active_share)
{
    *share = MIN(1, *share / active_share);
}

static void restate_queues_and_tiers(double *wait_share, KvsimTierResult *tiers,
                                     double active_share)
{
    for (size_t wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        restate(&wait_share[wait], active_share);
    }
    for (size_t level = 0; level < KVSIM_MAX_TIERS; level++) {
        restate(&tiers[level].busy, active_share);
    }
}

void active_time_apply(const KvsimConfig *config, KvsimResult *result)
{
    if (result->idle_s == 0) {
        return;
    }
    result->output_tokens_per_s = share_of((double)result->output_tokens, active_time_s(result));
    result->goodput_per_s = share_of((double)result->requests.within_slo, active_time_s(result));
    const double active_share = active_paid_share(config, result);
    restate(&result->gpu_busy, active_share);
    restate(&result->block_utilization_mean, active_share);
    restate(&result->reserved_share, active_share);
    /* Blocks stay cached while the fleet is idle, so their share is only kept within the rest. */
    const double free_share = MAX(0, 1 - result->block_utilization_mean - result->reserved_share);
    result->cached_share = MIN(result->cached_share, free_share);
    restate_queues_and_tiers(result->wait_share, result->tiers, active_share);
    for (int32_t i = 0; i < result->replica_count; i++) {
        restate(&result->replicas[i].gpu_busy, active_share);
        restate(&result->replicas[i].block_utilization, active_share);
    }
    for (int32_t i = 0; i < result->group_count; i++) {
        KvsimGroupResult *group = &result->groups[i];
        restate(&group->gpu_busy, active_share);
        restate(&group->block_utilization_mean, active_share);
        restate(&group->link_busy, active_share);
        restate_queues_and_tiers(group->wait_share, group->tiers, active_share);
    }
}
