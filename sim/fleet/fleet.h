/* The fleet: what the files of this folder share.
 *
 *     source -> intake -> admission -> router -> admission -> replica -> outcome
 *                  ^      (the fleet's           (the replica's             |
 *                  |       limits)                limits)                   |
 *                  +----------------- followers, retries -------------------+
 *
 * Reading order: fleet.c (the run), attempt.c (a request's way through), then each feature's
 * header. A feature that is off schedules no event. */
#ifndef SIM_FLEET_FLEET_H
#define SIM_FLEET_FLEET_H

#include "sim/fleet/admission_control.h"
#include "sim/fleet/autoscaler.h"
#include "sim/fleet/features.h"
#include "sim/fleet/handoff.h"
#include "sim/fleet/intake.h"
#include "sim/fleet/members.h"
#include "sim/fleet/partitions.h"
#include "sim/fleet/routing.h"
#include "sim/fleet/sampler.h"
#include "sim/fleet/script.h"
#include "sim/fleet/watermark.h"

/* The order of the fleet's own events within PHASE_CONTROL. */
enum {
    CONTROL_MEMBER = 0,                  /* plus its number */
    CONTROL_SCRIPT = KVSIM_MAX_REPLICAS, /* plus the index of its group, as for the next */
    CONTROL_AUTOSCALER = CONTROL_SCRIPT + MAX_GROUPS, /* from here on, events are periodic */
    CONTROL_WATERMARKS = CONTROL_AUTOSCALER + MAX_GROUPS,
    CONTROL_ROUTER_VIEW /* plus the role of its group */
};

/* The replicas of one role, with their own router and their own way to grow. */
struct MemberGroup {
    Fleet *fleet;
    const EngineGroup *engines;
    const KvsimFleet *config;
    MemberList all, serving;         /* by `group_number` */
    int32_t starting, present, peak; /* whole replicas */
    Routing routing;
    Autoscaler autoscaler;
    Script script;
};

struct Fleet {
    World world;
    const KvsimFleet *config;
    Intake intake;
    AdmissionControl admission;
    Watermarks watermarks;
    MemberGroup groups[MAX_GROUPS]; /* as the world's */
    MemberList members;             /* by number */
    Handoffs handoffs;
    Sampler sampler;
    Partitions *partitions; /* NULL unless the replicas are running apart */

    int64_t open_requests; /* read, and not yet ended */
    int64_t in_flight;     /* on a replica */
    int64_t displaced;     /* off a failed replica, and about to be routed again */
    int64_t backing_off;
    bool started;   /* a request has arrived */
    bool measuring; /* the warm-up is over */
    int64_t final_backlog;
    KvsimFleetResult result;
};

#define FOR_EACH_GROUP(group, fleet)                                                               \
    for (MemberGroup * (group) = (MemberGroup *)(fleet)->groups;                                   \
         (group) < (fleet)->groups + (fleet)->world.group_count; (group)++)

static inline int64_t fleet_now(const Fleet *fleet)
{
    return fleet->world.events.now_ns;
}

static inline void fleet_schedule(Fleet *fleet, Event *event, int64_t time_ns, int64_t control)
{
    events_set(&fleet->world.events, event, event_key(time_ns, PHASE_CONTROL, control));
}

/* ---- periodic.c: the events of the sampler, the autoscalers and the polls ---- */

#define PERIODIC_NO_HORIZON (INT64_MAX - KVSIM_MAX_TIME_NS / 2)

/* When the next event that is not periodic comes. Until then
 * nothing happens but decoding, so a periodic event may leap over turns that could change nothing.
 */
int64_t periodic_horizon_ns(const Fleet *fleet);
/* The first multiple of the period that is after now and no earlier than `time_ns`. The plain
 * walk takes every turn. */
int64_t periodic_turn_from(const Fleet *fleet, int64_t time_ns, int64_t period_ns);

static inline bool event_is_periodic(HeapKey key)
{
    return key.minor >= event_key(0, PHASE_CONTROL, CONTROL_AUTOSCALER).minor &&
           key.minor < event_key(0, PHASE_ARRIVAL, 0).minor;
}

/* ---- fleet.c ---- */

/* At the first arrival of each request. */
void fleet_note_arrival(Fleet *fleet, Request *request);

/* ---- attempt.c ---- */

void attempt_schedule(Request *request, int64_t time_ns);
/* What became of an attempt that ends now in this world, if it is not retried. */
void attempt_describe(const Request *request, const World *world, KvsimEnd end,
                      KvsimOutcome *outcome);
/* The fleet's part in the end of a request that a partition replayed. */
void attempt_ended_apart(Fleet *fleet, const KvsimOutcome *outcome);
void attempt_first_token(World *world, Job *job);
void attempt_job_ended(World *world, Job *job, KvsimEnd end, int64_t back_off_ns);
/* Ends the attempt from outside its replica. */
void attempt_abandon(Request *request, KvsimEnd end, int64_t back_off_ns);
/* Takes the request off its failed replica, and has it routed again. */
void attempt_displace(Request *request);

#endif
