#include <math.h>

#include "sim/fleet/check.h"
#include "sim/fleet/fleet.h"

/* With no `behavior` in its manifest, one decision may double a fleet, or take it to this size. */
#define SCALE_UP_MIN_LIMIT 4

#define ROUNDING 1e-9

static int32_t current_replicas(const Fleet *fleet)
{
    return (int32_t)fleet->members.serving.count + fleet->members.starting;
}

static double metric_of(const Member *member, KvsimScaleMetric metric)
{
    switch (metric) {
    case KVSIM_SCALE_ON_WAITING:
        return (double)member->replica->waiting;
    case KVSIM_SCALE_ON_RUNNING:
        return member->replica->running.count;
    case KVSIM_SCALE_ON_IN_FLIGHT:
        return (double)member->in_flight;
    default:
        return member_kv_usage(member);
    }
}

/* A replica that is starting has no metric. It counts as 0 when scaling up and as on target when
 * scaling down, and may cancel a change but not reverse it. */
static double wanted_for(const Fleet *fleet, KvsimScaleMetric metric)
{
    const KvsimAutoscaler *config = &fleet->config->autoscaler;
    const MemberList *serving = &fleet->members.serving;
    const double current = current_replicas(fleet);
    double total = 0;
    for (size_t i = 0; i < serving->count; i++) {
        total += metric_of(serving->items[i], metric);
    }
    double needed = total / config->targets[metric];
    const bool up = needed > (double)serving->count;
    needed += up ? 0 : fleet->members.starting;
    if (fabs(needed - current) <= config->tolerance * current + ROUNDING ||
        up != (needed > current)) {
        return current;
    }
    return ceil(needed - ROUNDING);
}

static int32_t wanted_replicas(const Fleet *fleet)
{
    const KvsimAutoscaler *config = &fleet->config->autoscaler;
    double wanted = config->min_replicas;
    for (int metric = 0; metric < KVSIM_SCALE_METRIC_COUNT; metric++) {
        if (config->targets[metric] > 0) {
            wanted = fmax(wanted, wanted_for(fleet, metric));
        }
    }
    return (int32_t)MIN(wanted, config->max_replicas);
}

/* Returns the highest recommendation of the scale-down window, this one included. */
static int32_t recommend(Fleet *fleet, int32_t replicas)
{
    Autoscaler *autoscaler = &fleet->autoscaler;
    const int64_t expired_ns = fleet_now(fleet) - fleet->config->autoscaler.scale_down_window_ns;
    size_t kept = 0;
    for (size_t i = 0; i < autoscaler->highest.count; i++) {
        const Recommendation earlier = autoscaler->highest.items[i];
        if (earlier.time_ns > expired_ns && earlier.replicas > replicas) {
            autoscaler->highest.items[kept++] = earlier;
        }
    }
    autoscaler->highest.count = kept;
    VECTOR_PUSH(fleet->world.arena, &autoscaler->highest,
                (Recommendation){fleet_now(fleet), replicas});
    return autoscaler->highest.items[0].replicas;
}

static void scale_up(Fleet *fleet, int32_t wanted)
{
    const int32_t limit = MAX(2 * current_replicas(fleet), SCALE_UP_MIN_LIMIT);
    for (int32_t count = current_replicas(fleet); count < MIN(wanted, limit); count++) {
        members_add(fleet, fleet->config->autoscaler.startup_ns);
    }
}

/* An idle fleet at its minimum stays there, so it takes no turn before the next event. */
static void schedule_turn(Fleet *fleet, bool at_rest)
{
    const int64_t from_ns = at_rest ? periodic_horizon_ns(fleet) : 0;
    fleet_schedule(fleet, &fleet->autoscaler.turn,
                   periodic_turn_from(fleet, from_ns, fleet->config->autoscaler.interval_ns),
                   CONTROL_AUTOSCALER);
}

static void turn_fires(Event *event)
{
    Fleet *fleet = OWNER_OF(event, Fleet, autoscaler.turn);
    const int32_t wanted = wanted_replicas(fleet);
    const int32_t highest = recommend(fleet, wanted);
    if (wanted > current_replicas(fleet)) {
        scale_up(fleet, wanted);
    }
    while (current_replicas(fleet) > highest) {
        members_remove_one(fleet);
    }
    schedule_turn(fleet, fleet->in_flight == 0 &&
                             current_replicas(fleet) == fleet->config->autoscaler.min_replicas);
}

static bool is_on(const Fleet *fleet)
{
    return autoscaler_is_on(&fleet->config->autoscaler);
}

static void start(Fleet *fleet)
{
    fleet->autoscaler.turn.fire = turn_fires;
    recommend(fleet, current_replicas(fleet));
    schedule_turn(fleet, false);
}

const FleetFeature feature_autoscaler = {.is_on = is_on, .start = start};

void autoscaler_replace(Fleet *fleet)
{
    if (is_on(fleet)) {
        members_add(fleet, fleet->config->autoscaler.startup_ns);
    }
}
