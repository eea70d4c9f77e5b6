/* The replicas of a fleet over time. A member is one data-parallel rank of a replica, and a
 * replica's members change state together. One that leaves frees its numbers for a later one, which
 * starts cold and adds to the same tally.
 *
 *     absent -> starting -> serving -> draining -> absent        (failing: straight to absent) */
#ifndef SIM_FLEET_MEMBERS_H
#define SIM_FLEET_MEMBERS_H

#include "sim/engine/replica.h"
#include "sim/fleet/pressure.h"
#include "sim/fleet/request.h"

typedef struct MemberGroup MemberGroup;

typedef enum {
    MEMBER_ABSENT,
    MEMBER_STARTING,
    MEMBER_SERVING,
    MEMBER_DRAINING
} MemberState;

typedef struct Member {
    Fleet *fleet;
    MemberGroup *group;
    Replica *replica;
    int32_t number; /* in the fleet */
    MemberState state;
    int64_t in_flight;
    struct Routing *routing; /* of its group */
    int32_t group_number;    /* as that router numbers it */
    struct Member *ranks;    /* all those of its replica, of which the first stands for it */

    Pressure seen_pressure, pressure; /* by the controller, and by admission control */
    int64_t life;                     /* counts the replicas that have had this number */

    Event change; /* it has started up, or has drained */
    int64_t paid_before_ns, paid_since_ns;

    List awaited; /* handoffs that have yet to bring it their job */
    int64_t link_free_ns, link_busy_ns;
} Member;

typedef VECTOR(Member *) MemberList;

/* Creates the first replicas, and schedules the scripted events. */
void members_init(MemberGroup *group);
/* Adds a replica that serves after the delay. Returns false if the fleet cannot grow. */
bool members_add(MemberGroup *group, int64_t startup_ns);
/* Drains the highest replica that is starting, or else the highest that serves. */
void members_remove_one(MemberGroup *group);
void members_restart_tally(Fleet *fleet);

/* These three act on the member's whole replica. */
void member_drain(Member *member);
void member_fail(Member *member);
void member_leave_if_drained(Member *member);

int64_t member_paid_ns(const Member *member);
/* The share of its blocks that are not free. */
double member_kv_usage(const Member *member);
bool member_audit(const Member *member, KvsimError *error);

static inline void member_remove_request(Member *member)
{
    member->in_flight--;
    if (member->state == MEMBER_DRAINING) {
        member_leave_if_drained(member);
    }
}

#endif
