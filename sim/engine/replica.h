/* One replica, or one data-parallel rank of one: its queue, its KV cache and its step loop.
 *
 * Reading order: replica.c (what the fleet asks), step.c (the loop), scheduler.h, running.c and
 * admission.c (the two passes that form a batch), outputs.c. Then what only some deployments have:
 * pipeline.c, lockstep.h and transfer.h. Last, fastpath/.
 *
 * A replica may be in the middle of a fast-forward, with steps behind it that it has not yet
 * counted. Every function here catches up first; call replica_catch_up() before reading a field. */
#ifndef SIM_ENGINE_REPLICA_H
#define SIM_ENGINE_REPLICA_H

#include "sim/engine/queue.h"
#include "sim/engine/world.h"
#include "sim/metrics/reprefill.h"
#include "sim/metrics/tally.h"

/* One stepped job's share of a batch. */
typedef struct {
    Job *job; /* NULL once it is withdrawn, gone or steady */
    int32_t tokens;
    int32_t drafts; /* among the tokens */
    bool prefill;
    bool emits; /* an output token, at the end of the step */
} BatchEntry;

typedef struct Batch {
    VECTOR(BatchEntry) entries;
    int64_t budget_tokens; /* left */
    int32_t preempted;
    int32_t parity;          /* of its place in the ring */
    StepShape shape;         /* no tokens: there is no batch */
    StepTime time;           /* from the end of the batch before it */
    int64_t extra_ps;        /* of that: stalls and drafting */
    int64_t bubble_ps;       /* of that: how long a pipeline's stages stand empty, on average */
    bool plain;              /* one decode token each, and no stall */
    struct Batch *following; /* in the ring */
} Batch;

/* The running jobs that are steady: see steady_decode.h. */
typedef struct {
    int64_t jobs;
    int64_t measured_jobs; /* those that are not warm-up */
    int64_t context_tokens;
    int64_t scheduled, emitted; /* steps formed and steps ended, from any origin */
    /* How many jobs need a new block in each of the next `block_size` steps, from `slot` round. */
    int32_t *from_free, *from_reserve;
    int32_t slot;
    int64_t reserved_jobs; /* those filed in `from_reserve` */
    Heap ends;             /* by the value of `scheduled` at which each must be stepped again */
    Heap changes; /* with side groups, in place of the cycle: by when each takes or frees a block */
} SteadyDecode;

typedef struct {
    uint64_t adapter;
    bool in_batch;
    int64_t used_order;
} AdapterSlot;

/* The policy's latest forecast, and the one that is waiting to be scored. */
typedef struct {
    double latest_blocks; /* negative if there is none */
    int64_t due_ns;
    double blocks, naive_blocks;
} Forecast;

/* An engine publishes its metrics when a step ends, so a long prefill keeps them out of date. */
typedef struct {
    int64_t backlog; /* the waiting jobs that the last batch left behind */
    bool is_stale;   /* a batch that prefills has been formed since a step last ended */
    int64_t stale_backlog, stale_free_blocks; /* from before that */
} Published;

typedef struct Replica {
    World *world;
    const EngineGroup *group;
    Arena *arena; /* its own, which goes with it */
    const KvsimEngine *engine;
    int32_t index;
    struct Lockstep *lockstep;       /* NULL unless it steps together with other ranks */
    struct PipelineStages *pipeline; /* NULL if it has one stage */

    List running; /* in order of admission */
    List stepped; /* those of them that are not steady, in the same order */
    SteadyDecode steady;
    Queue queue;
    Heap loading;    /* by when each load ends */
    List holders;    /* waiting jobs that hold or reserve blocks */
    int64_t waiting; /* queued, skipped or loading */
    int64_t waiting_blocks;
    Published published;
    int64_t serial;     /* numbers arrivals, admissions and skips */
    int64_t departures; /* counts the jobs that have stopped running or left */

    /* The waiting pass would end as it last did unless one of these has changed. */
    bool queue_changed;
    int64_t budget_at_last_pass;
    int64_t retry_free_blocks; /* or windows have freed blocks up to this */
    bool reorder_due;
    bool policy_moved_blocks; /* by reserving or prefetching, so an offer may be stale */
    bool defers_prefills;     /* in the batch being formed */
    KvsimWait wait;

    Batch *current; /* the oldest in the ring: on the GPU since `clock` */
    Batch *forming; /* the newest */
    int64_t formed_batches;
    Instant clock;
    int64_t stall_until_ns;  /* the next batch waits for a transfer; 0 if it does not */
    int64_t skippable_steps; /* that end, unseen, before `step_end` fires */
    int64_t preemptions_since_token;
    Event step_end, form, timer;
    VECTOR(Job *) finishing;

    KvManager kv;
    Policy policy;
    ReplicaTally tally;
    int64_t idle_since_ns; /* as far as the tally knows */
    Forecast forecast;
    SeenPrefixes seen;
    Tier *tiers[KVSIM_MAX_TIERS]; /* by the group's levels */
    List exported, read;          /* jobs in those two states */
    VECTOR(AdapterSlot) adapters;
    gsl_rng *drafts;
    void *scheduler_state;
} Replica;

/* A replica with an empty cache. */
NEVER_NULL Replica *replica_create(World *world, const EngineGroup *group, int32_t index);
/* Frees a replica that has no jobs, and empties its own tiers. Returns a cold one in its place,
 * which carries on from a tally that replica_close_tally() closed. */
NEVER_NULL Replica *replica_renew(Replica *old, const ReplicaTally *closed);
/* Moves a replica and its tiers, which it must not share, to another world at the same time. */
void replica_move(Replica *replica, World *world);

/* Takes a job fresh from job_reset(). The world's job_ended() tells its end, perhaps at once. */
void replica_submit(Replica *replica, Job *job);
/* Takes a job off the replica now. job_ended() is not called. */
void replica_cancel(Replica *replica, Job *job);
/* Some job that is on the replica, or NULL. */
Job *replica_any_job(const Replica *replica);

void replica_catch_up(Replica *replica);
/* When its blocks may next change with no event, or KVSIM_NEVER. */
int64_t replica_next_unseen_step_ns(const Replica *replica);
/* How many of the path's first `limit` blocks a request would find on the GPU. */
int32_t replica_cached_blocks(Replica *replica, Path *path, int32_t limit);
/* Starts new peaks. `serving` is left to the caller. */
KvsimGauges replica_sample(Replica *replica);
/* Brings the tally up to now; and starts it again, when the warm-up is over. */
void replica_close_tally(Replica *replica);
void replica_restart_tally(Replica *replica);

/* Recounts everything that the replica keeps a total of. */
bool replica_audit(Replica *replica, KvsimError *error);

static inline int64_t replica_active_blocks(const Replica *replica)
{
    const KvManager *kv = &replica->kv;
    return kv->pool.total_blocks - kv->pool.free_blocks - kv->reserved_blocks;
}

#endif
