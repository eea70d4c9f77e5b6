#include <math.h>

#include "sim/fleet/check.h"
#include "sim/fleet/fleet.h"

/* With no `behavior` in its manifest, one decision may double a fleet, or take it to this size. */
#define SCALE_UP_MIN_LIMIT 4

#define ROUNDING 1e-9

static int32_t current_replicas(const MemberGroup *group)
{
    return (int32_t)group->serving.count / group->engines->ranks + group->starting;
}

/* A rank's part of its replica's metric. */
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
        return member_kv_usage(member) / member->group->engines->ranks;
    }
}

/* A replica that is starting has no metric. It counts as 0 when scaling up and as on target when
 * scaling down, and may cancel a change but not reverse it. */
static double wanted_for(const MemberGroup *group, KvsimScaleMetric metric)
{
    const KvsimAutoscaler *config = &group->config->autoscaler;
    const MemberList *serving = &group->serving;
    const double current = current_replicas(group);
    double total = 0;
    for (size_t i = 0; i < serving->count; i++) {
        total += metric_of(serving->items[i], metric);
    }
    double needed = total / config->targets[metric];
    const bool up = needed * group->engines->ranks > (double)serving->count;
    needed += up ? 0 : group->starting;
    if (fabs(needed - current) <= config->tolerance * current + ROUNDING ||
        up != (needed > current)) {
        return current;
    }
    return ceil(needed - ROUNDING);
}

static int32_t wanted_replicas(const MemberGroup *group)
{
    const KvsimAutoscaler *config = &group->config->autoscaler;
    double wanted = config->min_replicas;
    for (int metric = 0; metric < KVSIM_SCALE_METRIC_COUNT; metric++) {
        if (config->targets[metric] > 0) {
            wanted = fmax(wanted, wanted_for(group, metric));
        }
    }
    return (int32_t)MIN(wanted, config->max_replicas);
}

/* Returns the highest recommendation of the scale-down window, this one included. */
static int32_t recommend(MemberGroup *group, int32_t replicas)
{
    Autoscaler *autoscaler = &group->autoscaler;
    const int64_t expired_ns =
        fleet_now(group->fleet) - group->config->autoscaler.scale_down_window_ns;
    size_t kept = 0;
    for (size_t i = 0; i < autoscaler->highest.count; i++) {
        const Recommendation earlier = autoscaler->highest.items[i];
        if (earlier.time_ns > expired_ns && earlier.replicas > replicas) {
            autoscaler->highest.items[kept++] = earlier;
        }
    }
    autoscaler->highest.count = kept;
    VECTOR_PUSH(group->fleet->world.arena, &autoscaler->highest,
                (Recommendation){fleet_now(group->fleet), replicas});
    return autoscaler->highest.items[0].replicas;
}

static void scale_up(MemberGroup *group, int32_t wanted)
{
    const int32_t limit = MAX(2 * current_replicas(group), SCALE_UP_MIN_LIMIT);
    for (int32_t count = current_replicas(group); count < MIN(wanted, limit); count++) {
        members_add(group, group->config->autoscaler.startup_ns);
    }
}

/* An idle fleet at its minimum stays there, so it takes no turn before the next event. */
static void schedule_turn(MemberGroup *group, bool at_rest)
{
    const int64_t from_ns = at_rest ? periodic_horizon_ns(group->fleet) : 0;
    fleet_schedule(group->fleet, &group->autoscaler.turn,
                   periodic_turn_from(group->fleet, from_ns, group->config->autoscaler.interval_ns),
                   CONTROL_AUTOSCALER + group->engines->index);
}

static void turn_fires(Event *event)
{
    MemberGroup *group = OWNER_OF(event, MemberGroup, autoscaler.turn);
    const int32_t wanted = wanted_replicas(group);
    const int32_t highest = recommend(group, wanted);
    if (wanted > current_replicas(group)) {
        scale_up(group, wanted);
    }
    while (current_replicas(group) > highest) {
        members_remove_one(group);
    }
    schedule_turn(group, group->fleet->in_flight == 0 &&
                             current_replicas(group) == group->config->autoscaler.min_replicas);
}

static bool scales(const MemberGroup *group)
{
    return autoscaler_is_on(&group->config->autoscaler);
}

static bool is_on(const Fleet *fleet)
{
    bool any = false;
    FOR_EACH_GROUP (group, fleet) {
        any |= scales(group);
    }
    return any;
}

static void start(Fleet *fleet)
{
    FOR_EACH_GROUP (group, fleet) {
        if (scales(group)) {
            group->autoscaler.turn.fire = turn_fires;
            recommend(group, current_replicas(group));
            schedule_turn(group, false);
        }
    }
}

const FleetFeature feature_autoscaler = {.is_on = is_on, .start = start};

void autoscaler_replace(MemberGroup *group)
{
    if (scales(group)) {
        members_add(group, group->config->autoscaler.startup_ns);
    }
}
