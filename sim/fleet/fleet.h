/* The fleet: requests come in from the source, are routed to replicas, and end. */
#ifndef SIM_FLEET_FLEET_H
#define SIM_FLEET_FLEET_H

#include "sim/engine/replica.h"

typedef struct Fleet Fleet;

/* A request from when it is read until its last attempt ends. */
typedef struct Request {
    Fleet *fleet;
    Event arrival;
    struct Request *follower; /* arrives after this one ends */
    int64_t row;              /* its place in the stream */
    int64_t think_ns;
    int32_t recorded_replica;
    int32_t replica; /* negative while it is on none */
    bool has_observed;
    KvsimObserved observed;
    Job job; /* last: the policy's notes follow it */
} Request;

/* Reads one request ahead, to see whether it follows the one before. */
typedef struct {
    KvsimSource source;
    PathMaker paths;
    Slab requests;
    Request *ahead;  /* NULL once the source has ended */
    Request *newest; /* read from the source and yet to arrive */
    int64_t rows;
} Intake;

typedef struct {
    Event event;
    VECTOR(KvsimGauges) gauges;
    int64_t held_until_ns; /* a sample that waits for the next arrival; negative if none does */
} Sampler;

struct Fleet {
    World world;
    Intake intake;
    Sampler sampler;
    VECTOR(Replica *) replicas;
    bool recorded_routing;
    int64_t arrivals;
    int64_t open_requests; /* read, and not yet ended */
    int64_t in_flight;     /* on a replica */
    bool measuring;        /* the warm-up is over */
    int64_t final_backlog;
};

/* ---- intake.c ---- */

void intake_start(Fleet *fleet, const KvsimSource *source);
/* Schedules the next request of the source, now that `arrived` has come. */
void intake_advance(Fleet *fleet, const Request *arrived);
/* Lets its follower come, and frees the request. */
void intake_retire(Fleet *fleet, Request *request);

/* ---- fleet.c ---- */

void request_arrives(Event *event);

/* ---- sampler.c ---- */

void sampler_init(Fleet *fleet);
/* At each arrival: starts the samples, or resumes them after an idle time. */
void sampler_wake(Fleet *fleet);
void sampler_finish(Fleet *fleet);

#endif
