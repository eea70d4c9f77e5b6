/* A scheduler forms a replica's next batch. Each engine's is one file under schedulers/.
 *
 * They are made of the same two passes: continue_running() gives tokens to running jobs, and
 * admit_waiting() starts jobs from the queue. A scheduler says in which order, and changes what the
 * passes allow through the functions below. Any of those may be NULL, which is vLLM's rule. */
#ifndef SIM_ENGINE_SCHEDULER_H
#define SIM_ENGINE_SCHEDULER_H

#include "sim/engine/replica.h"

/* What starting a waiting job now would take. */
typedef struct {
    KvHit hit;
    int32_t computed_tokens; /* that it would start with */
    int32_t tokens;          /* that it would get; none if it is to wait for a copy */
    int64_t new_blocks;      /* for those */
    KvsimOffer offer;
} StartPlan;

typedef struct Scheduler {
    /* Required. The batch is empty, and has the whole token budget. */
    void (*fill_batch)(Replica *replica, Batch *batch);
    /* Shortens a prefill chunk that fits the budget. None ends the waiting pass. */
    int32_t (*cut_chunk)(const Replica *replica, const Batch *batch, int32_t tokens,
                         int32_t wanted_tokens);
    /* The engine's own test, for a job whose known tokens would fit. */
    bool (*has_room)(Replica *replica, const Job *job, const StartPlan *plan);
    /* True passes the job over in this step. */
    bool (*defers)(const Replica *replica, const Job *job, const StartPlan *plan);
    /* The job has just started, with this share of the batch. */
    void (*started)(Replica *replica, Batch *batch, Job *job, const StartPlan *plan);

    size_t state_bytes; /* of each replica's `scheduler_state`, which starts zeroed */
    const char *victim; /* the policy's choice where it makes none */

    bool publishes_results;   /* a block can be hit once it is computed, not once it is scheduled */
    bool has_radix_cache;     /* no duplicate blocks, whole leaves evicted, a victim's KV dropped */
    bool requeues_last;       /* a victim goes to the back of the queue */
    bool wastes_last_decode;  /* when batches overlap, it sees each end one step late */
    bool separates_prefill;   /* running jobs sit out a step that starts others */
    int32_t idle_check_steps; /* ranks in lockstep ask this often whether all are idle */

    /* Disaggregation: see transfer.h. */
    bool decoder_allocates_first;
    bool prefiller_gives_token;
} Scheduler;

extern const Scheduler scheduler_vllm, scheduler_vllm_v0, scheduler_sglang, scheduler_trtllm;

#endif
