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

static Member *named_member(const MemberGroup *group, int32_t replica)
{
    if (replica < 0) {
        return group->serving.count > 0 ? group->serving.items[group->serving.count - 1] : NULL;
    }
    const size_t number = (size_t)replica * (size_t)group->engines->ranks;
    return number < group->all.count ? group->all.items[number] : NULL;
}

static bool perform(MemberGroup *group, const KvsimReplicaEvent *event)
{
    if (event->action == KVSIM_REPLICA_JOINS) {
        return members_add(group, 0);
    }
    Member *member = named_member(group, event->replica);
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
        autoscaler_replace(group);
    }
    return true;
}

static void schedule_next(MemberGroup *group)
{
    Script *script = &group->script;
    if (script->next < group->config->event_count) {
        fleet_schedule(group->fleet, &script->event, script->by_time[script->next]->time_ns,
                       CONTROL_SCRIPT + group->engines->index);
    }
}

static void script_fires(Event *event)
{
    MemberGroup *group = OWNER_OF(event, MemberGroup, script.event);
    Script *script = &group->script;
    group->fleet->result.missed_events -= perform(group, script->by_time[script->next++]);
    schedule_next(group);
}

void script_init(MemberGroup *group)
{
    Script *script = &group->script;
    const int32_t count = group->config->event_count;
    script->by_time = ARENA_ARRAY(group->fleet->world.arena, const KvsimReplicaEvent *, count);
    for (int32_t i = 0; i < count; i++) {
        script->by_time[i] = &group->config->events[i];
    }
    qsort(script->by_time, (size_t)count, sizeof(const KvsimReplicaEvent *), by_time);
    script->event.fire = script_fires;
    group->fleet->result.missed_events += count; /* until each has had its effect */
    schedule_next(group);
}

static bool has_events(const Fleet *fleet)
{
    return fleet->config->event_count > 0;
}

const FleetFeature feature_script = {.is_on = has_events};
