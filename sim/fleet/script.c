/* Replicas that join, drain or fail at set times. */
#include <stdlib.h>

#include "sim/fleet/fleet.h"

/* Events of one time keep the order in which they were given. */
static int by_time(const void *left, const void *right)
{
    const KvsimReplicaEvent *a = *(const KvsimReplicaEvent *const *)left;
    const KvsimReplicaEvent *b = *(const KvsimReplicaEvent *const *)right;
    if (a->time_ns != b->time_ns) {
        return a->time_ns < b->time_ns ? -1 : 1;
    }
    return (a > b) - (a < b);
}

static Member *named_member(const Members *members, int32_t number)
{
    if (number < 0) {
        return members->serving.count > 0 ? members->serving.items[members->serving.count - 1]
                                          : NULL;
    }
    return (size_t)number < members->all.count ? members->all.items[number] : NULL;
}

static bool perform(Fleet *fleet, const KvsimReplicaEvent *event)
{
    if (event->action == KVSIM_REPLICA_JOINS) {
        return members_add(fleet, 0);
    }
    Member *member = named_member(&fleet->members, event->replica);
    if (member == NULL || member->state == MEMBER_ABSENT) {
        return false;
    }
    const bool was_leaving = member->state == MEMBER_DRAINING;
    if (event->action == KVSIM_REPLICA_FAILS) {
        member_fail(member);
    } else if (!was_leaving) {
        member_drain(member);
    }
    if (!was_leaving) {
        autoscaler_replace(fleet);
    }
    return true;
}

static void schedule_next(Fleet *fleet)
{
    Members *members = &fleet->members;
    if (members->next_event < fleet->config->event_count) {
        fleet_schedule(fleet, &members->script, members->events[members->next_event]->time_ns,
                       CONTROL_SCRIPT);
    }
}

static void script_fires(Event *event)
{
    Fleet *fleet = OWNER_OF(event, Fleet, members.script);
    Members *members = &fleet->members;
    fleet->result.missed_events -= perform(fleet, members->events[members->next_event++]);
    schedule_next(fleet);
}

void script_init(Fleet *fleet)
{
    Members *members = &fleet->members;
    const int32_t count = fleet->config->event_count;
    members->events = ARENA_ARRAY(fleet->world.arena, const KvsimReplicaEvent *, count);
    for (int32_t i = 0; i < count; i++) {
        members->events[i] = &fleet->config->events[i];
    }
    qsort(members->events, (size_t)count, sizeof(const KvsimReplicaEvent *), by_time);
    members->script.fire = script_fires;
    fleet->result.missed_events = count; /* until each has had its effect */
    schedule_next(fleet);
}

static bool has_events(const Fleet *fleet)
{
    return fleet->config->event_count > 0;
}

const FleetFeature feature_script = {.is_on = has_events};
