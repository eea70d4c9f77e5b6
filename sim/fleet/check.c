#include "sim/fleet/check.h"

#include "sim/engine/config.h"

#define MOST_DELAY_NS (FLEET_MOST_DELAY_S * 1e9)
#define MOST_AMOUNT 1e15

#define WITHIN(owner, field, least, most)                                                          \
    check_range(#field, (double)(owner)->field, (double)(least), (double)(most), error)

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

static bool watermarks_check(const KvsimWatermarks *marks, int64_t blocks, KvsimError *error)
{
    return WITHIN(marks, low_blocks, 0, blocks) &&
           WITHIN(marks, emergency_blocks, 0, marks->low_blocks) &&
           WITHIN(marks, recovery_blocks, marks->low_blocks, blocks) &&
           WITHIN(marks, reaction_ns, 0, MOST_DELAY_NS);
}

static bool door_check(const KvsimFrontDoor *door, KvsimError *error)
{
    return WITHIN(door, max_concurrency, 0, MOST_AMOUNT) &&
           WITHIN(door, max_queued_requests, 0, MOST_AMOUNT) &&
           WITHIN(door, bucket_per_s, 0, MOST_AMOUNT) &&
           (door->bucket_per_s == 0 || WITHIN(door, bucket_size, 1, MOST_AMOUNT)) &&
           WITHIN(door, priority_reserve, 0, 1);
}

static bool clients_check(const KvsimClients *clients, KvsimError *error)
{
    return WITHIN(clients, retries, 0, FLEET_MOST_RETRIES) &&
           WITHIN(clients, back_off_ns, 0, MOST_DELAY_NS) && WITHIN(clients, jitter, 0, 1) &&
           WITHIN(clients, timeout_ns, 0, MOST_DELAY_NS);
}

static bool autoscaler_check(const KvsimFleet *fleet, KvsimError *error)
{
    const KvsimAutoscaler *autoscaler = &fleet->autoscaler;
    for (int metric = 0; metric < KVSIM_SCALE_METRIC_COUNT; metric++) {
        if (!check_range("an autoscaler's target", autoscaler->targets[metric], 0, MOST_AMOUNT,
                         error)) {
            return false;
        }
    }
    return !autoscaler_is_on(autoscaler) ||
           (WITHIN(autoscaler, min_replicas, 1, fleet->replicas) &&
            WITHIN(autoscaler, max_replicas, fleet->replicas, KVSIM_MAX_REPLICAS) &&
            WITHIN(autoscaler, tolerance, 0, 1) &&
            WITHIN(autoscaler, interval_ns, 1, MOST_DELAY_NS) &&
            WITHIN(autoscaler, scale_down_window_ns, 0, MOST_DELAY_NS) &&
            WITHIN(autoscaler, startup_ns, 0, MOST_DELAY_NS));
}

static bool events_check(const KvsimFleet *fleet, KvsimError *error)
{
    if (fleet->event_count < 0 || (fleet->event_count > 0 && fleet->events == NULL)) {
        return FAIL(error, "event_count must be the number of the fleet's events");
    }
    for (int32_t i = 0; i < fleet->event_count; i++) {
        if (!WITHIN(&fleet->events[i], time_ns, 0, KVSIM_MAX_TIME_NS) ||
            !WITHIN(&fleet->events[i], action, 0, KVSIM_REPLICA_FAILS)) {
            error_prefix(error, "replica event %d", i + 1);
            return false;
        }
    }
    return true;
}

bool fleet_check(const KvsimConfig *config, KvsimError *error)
{
    const KvsimFleet *fleet = &config->fleet;
    return WITHIN(fleet, replicas, 1, KVSIM_MAX_REPLICAS) &&
           WITHIN(fleet, router_lag_ns, 0, MOST_DELAY_NS) && door_check(&fleet->door, error) &&
           watermarks_check(&fleet->door.watermarks, config->engine.kv_blocks, error) &&
           clients_check(&fleet->clients, error) && autoscaler_check(fleet, error) &&
           events_check(fleet, error);
}
