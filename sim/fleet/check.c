#include "sim/fleet/check.h"

#include "sim/base/numbers.h"
#include "sim/base/ranges.h"

#define MAX_AMOUNT 1e15

bool autoscaler_is_on(const KvsimAutoscaler *config)
{
    for (int metric = 0; metric < KVSIM_SCALE_METRIC_COUNT; metric++) {
        if (config->targets[metric] > 0) {
            return true;
        }
    }
    return false;
}

bool fleet_may_grow(const KvsimFleet *fleet)
{
    for (int32_t i = 0; i < fleet->event_count; i++) {
        if (fleet->events[i].action == KVSIM_REPLICA_JOINS) {
            return true;
        }
    }
    return autoscaler_is_on(&fleet->autoscaler);
}

static bool watermarks_check(const KvsimWatermarks *watermarks, int64_t blocks, KvsimError *error)
{
    return IN_RANGE(watermarks, low_blocks, 0, blocks) &&
           IN_RANGE(watermarks, emergency_blocks, 0, watermarks->low_blocks) &&
           IN_RANGE(watermarks, recovery_blocks, watermarks->low_blocks, blocks) &&
           IN_RANGE(watermarks, reaction_ns, 0, MAX_DELAY_NS);
}

static bool limits_check(const KvsimFrontDoor *admission, KvsimError *error)
{
    return IN_RANGE(admission, max_concurrency, 0, MAX_AMOUNT) &&
           IN_RANGE(admission, max_queued_requests, 0, MAX_AMOUNT) &&
           IN_RANGE(admission, bucket_per_s, 0, MAX_AMOUNT) &&
           (admission->bucket_per_s == 0 || IN_RANGE(admission, bucket_size, 1, MAX_AMOUNT)) &&
           IN_RANGE(admission, priority_reserve, 0, 1);
}

static bool clients_check(const KvsimClients *clients, KvsimError *error)
{
    return IN_RANGE(clients, retries, 0, FLEET_MAX_RETRIES) &&
           IN_RANGE(clients, back_off_ns, 0, MAX_DELAY_NS) && IN_RANGE(clients, jitter, 0, 1) &&
           IN_RANGE(clients, timeout_ns, 0, MAX_DELAY_NS);
}

static bool autoscaler_check(const KvsimFleet *fleet, KvsimError *error)
{
    const KvsimAutoscaler *autoscaler = &fleet->autoscaler;
    for (int metric = 0; metric < KVSIM_SCALE_METRIC_COUNT; metric++) {
        if (!check_range("an autoscaler's target", autoscaler->targets[metric], 0, MAX_AMOUNT,
                         error)) {
            return false;
        }
    }
    return !autoscaler_is_on(autoscaler) ||
           (IN_RANGE(autoscaler, min_replicas, 1, fleet->replicas) &&
            IN_RANGE(autoscaler, max_replicas, fleet->replicas, KVSIM_MAX_REPLICAS) &&
            IN_RANGE(autoscaler, tolerance, 0, 1) &&
            IN_RANGE(autoscaler, interval_ns, 1, MAX_DELAY_NS) &&
            IN_RANGE(autoscaler, scale_down_window_ns, 0, MAX_DELAY_NS) &&
            IN_RANGE(autoscaler, startup_ns, 0, MAX_DELAY_NS));
}

static bool events_check(const KvsimFleet *fleet, KvsimError *error)
{
    if (fleet->event_count < 0 || (fleet->event_count > 0 && fleet->events == NULL)) {
        return FAIL(error, "event_count must be the number of the fleet's events");
    }
    for (int32_t i = 0; i < fleet->event_count; i++) {
        if (!IN_RANGE(&fleet->events[i], time_ns, 0, KVSIM_MAX_TIME_NS) ||
            !IN_RANGE(&fleet->events[i], action, 0, KVSIM_REPLICA_FAILS)) {
            error_prefix(error, "replica event %d", i + 1);
            return false;
        }
    }
    return true;
}

static bool replicas_check(const KvsimConfig *config, KvsimError *error)
{
    const KvsimFleet *fleet = &config->fleet;
    return IN_RANGE(fleet, replicas, 1, KVSIM_MAX_REPLICAS) && autoscaler_check(fleet, error) &&
           events_check(fleet, error);
}

static int64_t rank_count(const KvsimConfig *config)
{
    return config != NULL ? (int64_t)config->fleet.replicas * MAX(config->data_parallel_size, 1)
                          : 0;
}

bool fleet_check(const KvsimConfig *config, KvsimError *error)
{
    const KvsimFleet *fleet = &config->fleet;
    if (config->prefill != NULL && !replicas_check(config->prefill, error)) {
        error_prefix(error, "prefillers");
        return false;
    }
    const int64_t ranks = rank_count(config) + rank_count(config->prefill);
    return replicas_check(config, error) &&
           check_range("the number of data-parallel ranks in the fleet", (double)ranks, 1,
                       KVSIM_MAX_REPLICAS, error) &&
           IN_RANGE(fleet, router_lag_ns, 0, MAX_DELAY_NS) && limits_check(&fleet->door, error) &&
           watermarks_check(&fleet->door.watermarks, config->engine.kv_blocks, error) &&
           clients_check(&fleet->clients, error);
}
