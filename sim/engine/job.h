/* One attempt at a request, as a replica holds it. */
#ifndef SIM_ENGINE_JOB_H
#define SIM_ENGINE_JOB_H

#include <string.h>

#include "sim/base/list.h"
#include "sim/engine/clock.h"
#include "sim/kv/pool.h"

typedef enum {
    JOB_OUTSIDE, /* on no replica */
    JOB_QUEUED,
    JOB_SKIPPED, /* in a side queue, which is tried first */
    JOB_LOADING, /* waiting for a transfer */
    JOB_WALKED,  /* running, and visited in each step */
    JOB_CRUISING /* running, and decoding without being visited: see cruise.h */
} JobState;

/* What a job holds in the tiers below the GPU. */
typedef struct {
    Holding pinned[KVSIM_MAX_TIERS];
} Offloaded;

/* A request's hit counts once: a later attempt may only be finding what an earlier one left. */
typedef struct {
    int32_t replica; /* negative until it is scheduled */
    int32_t tokens;
} FirstHit;

typedef struct Job {
    /* What the fleet gives it. */
    Path *path;
    int32_t output_tokens; /* the true length, hidden from policies */
    bool warmup;
    FirstHit first_hit;

    JobState state;
    bool loaded;           /* it has had its one load from a lower tier in this wait */
    int32_t token_limit;   /* the most output that the scheduler will ask for */
    int32_t in_flight;     /* output tokens that are scheduled and not yet out */
    int32_t prefill_end;   /* the tokens known when it was last admitted */
    int32_t hashed_tokens; /* those that vLLM would have hashed when it was last scheduled */
    int32_t most_computed; /* at any preemption: computing these again is recomputing */
    int32_t entry[2];      /* where it may be in each of the replica's batches */
    int32_t cruise_slot;   /* see Cruise */
    int64_t cruise_scheduled, cruise_emitted;
    int64_t admitted_order;
    int64_t scheduled_ns, first_token_ns; /* negative until then */
    Instant last_token;

    Link place;  /* in the running list, or at the front of the queue */
    Link second; /* running: among the walked; waiting: among those that hold blocks */
    HeapLink heap;
    HeapKey queue_key;

    Holding holding;         /* the cached part of `view.held_blocks` */
    int32_t unstored_blocks; /* or those that count as cached, but are not in the tree */
    int32_t loaded_tokens[KVSIM_MAX_TIERS]; /* from each level, in this attempt */
    Node *wanted;
    Offloaded *offloaded; /* NULL unless it holds something there */

    KvsimJob view; /* last: the policy's notes follow it */
} Job;

static inline Job *job_of(const KvsimJob *view)
{
    return OWNER_OF(view, Job, view);
}

static inline int32_t job_known_tokens(const Job *job)
{
    return job->view.prompt_tokens + job->view.generated_tokens;
}

static inline bool job_is_prefilling(const Job *job)
{
    return job->view.computed_tokens < job->prefill_end;
}

/* Clears all but what the fleet gave it, for a fresh attempt. */
static inline void job_reset(Job *job, size_t note_bytes)
{
    const KvsimJob view = job->view;
    Path *path = job->path;
    const int32_t output_tokens = job->output_tokens;
    const bool warmup = job->warmup;
    const FirstHit first_hit = job->first_hit;
    memset(job, 0, sizeof *job + note_bytes);
    job->path = path;
    job->output_tokens = output_tokens;
    job->warmup = warmup;
    job->first_hit = first_hit;
    job->scheduled_ns = job->first_token_ns = -1;
    job->view.id = view.id;
    job->view.arrival_ns = view.arrival_ns;
    job->view.session = view.session;
    job->view.adapter = view.adapter;
    job->view.priority = view.priority;
    job->view.prompt_tokens = view.prompt_tokens;
    job->view.max_tokens = view.max_tokens;
}

#endif
