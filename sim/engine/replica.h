/* One replica: vLLM's scheduler, its step loop and its pool.
 *
 * Reading order: replica.c (what the fleet asks), step.c (the loop), running.c and admission.c (the
 * two passes that form a batch), outputs.c. Then the fast paths, cruise.c and quiet.c.
 *
 * A replica may be in the middle of a quiet stretch, with steps behind it that it has not yet
 * counted. Every function here catches up first; call replica_catch_up() before reading a field. */
#ifndef SIM_ENGINE_REPLICA_H
#define SIM_ENGINE_REPLICA_H

#include "sim/engine/queue.h"
#include "sim/engine/world.h"
#include "sim/metrics/tally.h"
#include "sim/timing/step_time.h"

/* One walked job's share of a batch. */
typedef struct {
    Job *job; /* NULL once it is withdrawn, gone or cruising */
    int32_t tokens;
    int32_t drafts; /* among the tokens */
    bool prefill;
    bool emits; /* an output token, at the end of the step */
} Entry;

typedef struct {
    VECTOR(Entry) entries;
    int64_t budget_tokens; /* left */
    int32_t preempted;
    StepShape shape; /* no tokens: there is no batch */
    StepTime time;
    bool plain; /* one decode token each, and no stall */
} Batch;

/* The running jobs that are cruising: see cruise.h. */
typedef struct {
    int64_t jobs;
    int64_t measured_jobs; /* those that are not warm-up */
    int64_t context_tokens;
    int64_t scheduled, emitted; /* steps formed and steps ended, from any origin */
    /* How many jobs need a new block in each of the next `block_size` steps, from `slot` round. */
    int32_t *from_free, *from_reserve;
    int32_t slot;
    int64_t reserved_jobs; /* those filed in `from_reserve` */
    Heap landings;         /* by the value of `scheduled` at which each must be walked again */
} Cruise;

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

typedef struct Replica {
    World *world;
    Arena *arena; /* its own, which goes with it */
    const KvsimEngine *engine;
    int32_t index;

    List running; /* in order of admission */
    List walked;  /* those of them that are not cruising, in the same order */
    Cruise cruise;
    Queue queue;
    Heap loading;    /* by when each load ends */
    List holders;    /* waiting jobs that hold or reserve blocks */
    int64_t waiting; /* queued, skipped or loading */
    int64_t waiting_blocks;
    int64_t reserved_blocks;
    int64_t serial; /* numbers arrivals, admissions and skips */

    /* The waiting pass would end as it last did unless one of these has changed. */
    bool queue_changed;
    int64_t budget_at_last_pass;
    bool reorder_due;
    bool policy_moved_blocks; /* by reserving or prefetching, so an offer may be stale */
    KvsimWait wait;

    Batch batches[2];
    Batch *current; /* on the GPU since `clock` */
    Batch *next;    /* formed ahead, under async scheduling */
    Instant clock;
    int64_t stall_until_ns;        /* the next batch waits for a transfer; 0 if it does not */
    int64_t quiet_steps;           /* that end, unseen, before `step_end` fires */
    int64_t fruitless_preemptions; /* since the last output token */
    Event step_end, form, timer;
    VECTOR(Job *) finishing;

    bool stores_lazily; /* see job_publish() */
    Policy policy;
    Tier *tiers[KVSIM_MAX_TIERS]; /* by the world's levels */
    VECTOR(AdapterSlot) adapters;
    gsl_rng *drafts;
    Forecast forecast;
    Tally tally;
} Replica;

/* A replica with an empty cache. */
NEVER_NULL Replica *replica_create(World *world, int32_t index);
/* Frees a replica that has no jobs, and empties its own tiers. Returns a cold one in its place,
 * which carries on from a tally that replica_close_tally() closed. */
NEVER_NULL Replica *replica_renew(Replica *old, const Tally *closed);

/* Takes a job fresh from job_reset(). The world's job_ended() tells its end, perhaps at once. */
void replica_submit(Replica *replica, Job *job);
/* Takes a job off the replica now. job_ended() is not called. */
void replica_cancel(Replica *replica, Job *job);
/* Some job that is on the replica, or NULL. */
Job *replica_any_job(const Replica *replica);

void replica_catch_up(Replica *replica);
/* How many of the path's first `limit` blocks are on the GPU. */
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
    const Pool *pool = &replica->policy.pool;
    return pool->total_blocks - pool->free_blocks - replica->reserved_blocks;
}

#endif
