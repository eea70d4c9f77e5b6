/* The replicas of a fleet over time. A member is a replica's number: one that leaves frees it for
 * a later one, which starts cold and adds to the same tally.
 *
 *     absent -> starting -> serving -> draining -> absent        (failing: straight to absent) */
#ifndef SIM_FLEET_MEMBERS_H
#define SIM_FLEET_MEMBERS_H

#include "sim/engine/replica.h"
#include "sim/fleet/pressure.h"
#include "sim/fleet/request.h"

typedef enum {
    MEMBER_ABSENT,
    MEMBER_STARTING,
    MEMBER_SERVING,
    MEMBER_DRAINING
} MemberState;

/* A replica's load, as a router sees it. */
typedef struct {
    int64_t in_flight, waiting;
    int64_t prompt_tokens;  /* of the requests in flight */
    int64_t prefill_tokens; /* that the router expects them to compute before their first tokens */
    double kv_usage;
} Load;

typedef struct Member {
    Fleet *fleet;
    Replica *replica;
    int32_t number;
    MemberState state;
    int64_t in_flight, prompt_tokens, prefill_tokens; /* as in Load, and always current */

    Load polled_load;
    int64_t last_chosen; /* counts up over the fleet; 0 is never */
    Pool *sent_prompts;  /* the router's own index; NULL until it is needed */

    Pressure seen_pressure, pressure; /* by the controller, and by the door */
    int64_t life;                     /* counts the replicas that have had this number */

    Event change; /* it has started up, or has drained */
    int64_t paid_before_ns, paid_since_ns;
} Member;

typedef VECTOR(Member *) MemberList;

typedef struct {
    MemberList all, serving; /* by number */
    int32_t starting, present;
    Event script;
    const KvsimReplicaEvent **events; /* by time */
    int32_t next_event;
} Members;

/* Creates the first replicas, and schedules the scripted events. */
void members_init(Fleet *fleet);
/* Adds a replica that serves after the delay. Returns false if the fleet cannot grow. */
bool members_add(Fleet *fleet, int64_t startup_ns);
/* Drains the highest replica that is starting, or else the highest that serves. */
void members_remove_one(Fleet *fleet);
void members_restart_tally(Fleet *fleet);

void member_drain(Member *member);
void member_fail(Member *member);
void member_leave_if_drained(Member *member);
int64_t member_paid_ns(const Member *member);
/* The share of its blocks that are not free. */
double member_kv_usage(const Member *member);
bool member_audit(const Member *member, KvsimError *error);

static inline void member_add_request(Member *member, const Request *request)
{
    member->in_flight++;
    member->prompt_tokens += request->job.view.prompt_tokens;
    member->prefill_tokens += request->prefill_tokens;
}

static inline void member_remove_request(Member *member, const Request *request)
{
    member->in_flight--;
    member->prompt_tokens -= request->job.view.prompt_tokens;
    member->prefill_tokens -= request->prefill_tokens;
    if (member->state == MEMBER_DRAINING) {
        member_leave_if_drained(member);
    }
}

/* ---- script.c ---- */

void script_init(Fleet *fleet);

#endif
