/* A request from when it is read until its last attempt ends. */
#ifndef SIM_FLEET_REQUEST_H
#define SIM_FLEET_REQUEST_H

#include "sim/engine/world.h"

typedef struct Fleet Fleet;

typedef enum {
    REQUEST_NEW,
    REQUEST_BACKING_OFF,
    REQUEST_DISPLACED, /* by a failure; it has passed admission control already */
    REQUEST_SENT
} RequestState;

/* An attempt's way through a prefiller, as in KvsimOutcome. */
typedef struct {
    int32_t prefill_replica;
    int64_t prefilled_ns, copy_start_ns, copy_end_ns;
} HandoffStages;

typedef struct Request {
    Fleet *fleet;
    Event event;              /* its next arrival; or, once it is sent, its timeout */
    struct Request *follower; /* arrives after this one ends */
    int64_t row;              /* its place in the stream */
    int64_t think_ns;
    int64_t first_arrival_ns; /* the job has the latest attempt's */
    RequestState state;
    int32_t attempt;
    int32_t recorded_replica;
    int32_t replica;             /* negative while it has none */
    int32_t earlier_preemptions; /* on replicas that failed */
    int32_t prefill_tokens;      /* its part of that gauge of its replica's router */
    struct Handoff *handoff;     /* NULL unless its attempt goes through a prefiller */
    HandoffStages stages;
    bool has_observed;
    KvsimObserved observed;
    Job job; /* last: the policy's notes follow it */
} Request;

static inline Slab request_slab(const World *world)
{
    return slab_of(world->arena, sizeof(Request) + world->note_bytes);
}

/* A new request, which takes over the caller's reference to the path. */
static inline Request *request_create(Slab *slab, Fleet *fleet, const KvsimRequest *read,
                                      int64_t row, Path *path)
{
    Request *request = slab_take(slab);
    request->fleet = fleet;
    request->event = (Event){0};
    request->follower = NULL;
    request->handoff = NULL;
    request->row = row;
    request->think_ns = read->think_ns;
    request->recorded_replica = read->replica;
    request->state = REQUEST_NEW;
    request->attempt = 0;
    request->earlier_preemptions = 0;
    request->prefill_tokens = 0;
    request->has_observed = read->has_observed;
    request->observed = read->has_observed ? read->observed : (KvsimObserved){-1, -1, -1, -1};
    request->job.path = path;
    request->job.output_tokens = read->output_tokens;
    request->job.warmup = read->warmup;
    request->job.first_hit = (FirstHit){.replica = -1};
    KvsimJob *view = &request->job.view; /* the rest is cleared for each attempt */
    view->id = read->id;
    view->arrival_ns = read->arrival_ns;
    view->session = read->session;
    view->adapter = read->adapter;
    view->priority = read->priority;
    view->prompt_tokens = read->prompt_tokens;
    view->max_tokens = read->max_tokens;
    view->generated_tokens = 0;
    return request;
}

static inline void request_free(Slab *slab, Request *request)
{
    path_drop(request->job.path);
    slab_give(slab, request);
}

static inline void request_begin_attempt(Request *request, size_t note_bytes)
{
    job_reset(&request->job, note_bytes);
    request->stages = (HandoffStages){-1, -1, -1, -1};
}

static inline Request *request_of(Job *job)
{
    return OWNER_OF(job, Request, job);
}

#endif
