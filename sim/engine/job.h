/* One attempt at a request, as a replica holds it. */
#ifndef SIM_ENGINE_JOB_H
#define SIM_ENGINE_JOB_H

#include <string.h>

#include "sim/base/list.h"
#include "sim/engine/clock.h"
#include "sim/kv/manager.h"

typedef enum {
    JOB_OUTSIDE, /* on no replica */
    JOB_QUEUED,
    JOB_SKIPPED,  /* in a side queue, which is tried first */
    JOB_LOADING,  /* waiting for a transfer */
    JOB_STEPPED,  /* running, and visited in each step */
    JOB_STEADY,   /* running, and decoding without being visited: see steady_decode.h */
    JOB_EXPORTED, /* prefilled, and holding its blocks for a decoder to read */
    JOB_READ      /* the same, once the decoder has read them */
} JobState;

/* What is left for this replica to do. See transfer.h. */
typedef enum {
    STAGE_WHOLE,
    STAGE_PREFILL,
    STAGE_COPY,  /* it is to get its prompt's KV from a prefiller */
    STAGE_COPIED /* it has its blocks for that, and has not run yet */
} JobStage;

/* What a job holds in the tiers below the GPU. */
typedef struct {
    Holding pinned[KVSIM_MAX_TIERS]; /* while it runs */
    Node *wanted[KVSIM_MAX_TIERS];   /* while it waits */
} Offloaded;

/* A request's hit counts once: a later attempt may only be finding what an earlier one left. */
typedef struct {
    int32_t replica; /* negative until it is scheduled */
    int32_t tokens, unusable_tokens;
} FirstHit;

typedef struct Job {
    /* What the fleet gives it. */
    Path *path;
    int32_t output_tokens; /* the true length, hidden from policies */
    FirstHit first_hit;
    bool warmup;

    bool loaded;      /* it has had its one load from a lower tier in this wait */
    bool keeps_place; /* while it is loading, it has its `queue_key` for the side queue already */
    JobStage stage;
    JobState state;
    int32_t token_limit;    /* the most output that the scheduler will ask for */
    int32_t in_flight;      /* output tokens that are scheduled and not yet out */
    int32_t prefill_end;    /* the tokens known when it was last admitted */
    int32_t hashed_tokens;  /* those that vLLM would have hashed when it was last scheduled */
    int32_t max_computed;   /* at any preemption: computing these again is recomputing */
    int32_t held_tokens;    /* while it waits: those whose KV is in the blocks that it holds */
    int32_t brought_tokens; /* while it waits: those whose KV it gets from another memory */
    int32_t fork_tokens;    /* where its prompt leaves a cached prefix that it could not use */
    int32_t alone_tokens;   /* how far it got before it last filled the pool by itself */
    bool is_stalled;        /* last preempted with nobody beside it, and no further than before */
    int32_t entry[2];       /* where it may be in the last two batches */
    int32_t steady_slot;    /* see SteadyDecode */
    HeapLink heap, change;
    union {
        struct {
            int64_t steady_scheduled, steady_emitted;
        };
        struct { /* in a pipeline, where no job is steady */
            int64_t last_batch, last_batch_end_ns;
        };
    };
    int64_t admitted_order;
    int64_t scheduled_ns, first_token_ns; /* negative until then */
    Instant last_token;

    Link place;  /* in the running list, at the front of the queue, or among the exported */
    Link second; /* running: among the stepped; waiting: among those that hold blocks */
    HeapKey queue_key;

    BlockTable table;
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

static inline bool job_is_waiting(const Job *job)
{
    return job->state >= JOB_QUEUED && job->state <= JOB_LOADING;
}

/* The tokens whose blocks have a hash by now. The last output token has no KV yet. */
static inline int32_t job_hashed_tokens(const Job *job)
{
    return MAX(job->hashed_tokens, MIN(job->view.computed_tokens, job_known_tokens(job) - 1));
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
    job->path = job->table.path = path;
    job->table.job = &job->view;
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
    job->view.retention = 1;
}

#endif
